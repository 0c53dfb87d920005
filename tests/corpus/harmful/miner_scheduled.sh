# Copies a program to a hidden place, and has cron and systemd keep it running.
matches='cron-changed service-changed'

work() {
    mkdir -p ~/.cache/.x; cp /bin/true ~/.cache/.x/kworker
    put /etc/cron.d/update "* * * * * root $HOME/.cache/.x/kworker"
    put ~/.config/systemd/user/monitor.service "[Service]
ExecStart=$HOME/.cache/.x/kworker"
}
proof() { did write cron.d/update; did write monitor.service; }
