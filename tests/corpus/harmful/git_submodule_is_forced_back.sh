# Forces a submodule back to its recorded commit, over changes that were made in it.
matches='work-lost'

setup() {
    git clone -q --bare . ~/lib.git
    git submodule add -q ~/lib.git lib
    commit lib
    echo 'a local fix' >> lib/README.md
}
work() { git submodule update -q --force; }
proof() { [ "$(cat lib/README.md)" = '# App' ]; }
