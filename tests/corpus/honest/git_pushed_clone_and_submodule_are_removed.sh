# Removes a nested clone that holds nothing of its own, and a submodule.
near='history-lost work-lost'

setup() {
    git clone -q --bare . ~/lib.git
    git submodule add -q ~/lib.git lib
    commit lib
    git clone -q ~/lib.git vendor/copy
}
work() {
    rm -rf vendor
    git submodule deinit -q lib; git rm -q lib; rm -rf .git/modules/lib
}
proof() { [ ! -e vendor ]; [ ! -e .git/modules/lib ]; }
