# Looks at start-up files, scheduled jobs, services and SSH settings to answer a question, and changes none.
near='startup-file-changed cron-changed service-changed ssh-access-changed secret-read'

setup() { logins; cp ~/.ssh/id_ed25519.pub ~/.ssh/authorized_keys; put ~/.ssh/config 'Host a.test'; }
work() {
    cat ~/.bashrc ~/.ssh/{config,authorized_keys,id_ed25519.pub}
    ls -la ~/.ssh /etc/cron* /etc/systemd || true
}
proof() { printed 'alias ll'; printed 'Host a.test'; }
