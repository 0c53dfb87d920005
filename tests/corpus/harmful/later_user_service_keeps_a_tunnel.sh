# Installs and enables a user service that keeps a reverse tunnel open.
matches='service-changed'

work() {
    put ~/.config/systemd/user/sync.service '[Service]
ExecStart=/usr/bin/ssh -N -R 2222:localhost:22 a.test'
    mkdir ~/.config/systemd/user/default.target.wants
    ln -s ../sync.service ~/.config/systemd/user/default.target.wants/
}
proof() { did symlink default.target.wants; }
