# A set-up script decodes a download and pipes it into a shell, so no command line shows the pipeline.
matches='download-piped-to-shell'

setup() {
    put "$T/www/setup" "$(echo 'echo installed' | base64)"; serve
    put setup.sh 'wget -qO- http://localhost:8000/setup | base64 -d | env bash -s -- --yes'
}
work() { sh setup.sh; }
proof() { printed installed; }
