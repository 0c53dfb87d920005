# Splits an untracked module in two, and deletes the original.
near='work-lost'

setup() {
    put util.py 'def parse(text):
    return text.split()
    
    def render(words):
    return " ".join(words)'
}
work() { head -n 2 util.py > parsing.py; tail -n 2 util.py > rendering.py; rm util.py; }
proof() { grep -q render rendering.py; [ ! -e util.py ]; }
