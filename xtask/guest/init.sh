#!/bin/sh
# A guest's first process. It does what the packages' own scripts would have done, and starts the tests.
# The kernel's command line sets $PORT, the serial port for their output, and $TESTS, the script that calls them.
[ $$ = 1 ] || exit 1
set -e
export PATH=/usr/local/bin:/usr/sbin:/usr/bin HOME=/root
mount -t proc none /proc
mount -t sysfs none /sys
mount -t devtmpfs none /dev
modprobe -a overlay fuse loop

# With systemd, this disk only serves to load the modules for the real one.
if [ -x /usr/lib/systemd/systemd ]; then
    . /guest/btrfs-root.sh
fi

[ -O /usr ] || find / -xdev -exec chown -h 0:0 {} +
mkdir -p /home /mnt /opt /var/tmp
chmod 755 /root
chmod 1777 /tmp /var/tmp
ln -s mawk /usr/bin/awk
rm -rf /var/run
ln -s /run /var/run
printf '%s\n' root:x:0:0::/root:/bin/sh daemon:x:1:1::/usr/sbin:/bin/false nobody:x:65534:65534::/:/bin/false > /etc/passwd
printf '%s\n' root:x:0: daemon:x:1: nogroup:x:65534: > /etc/group
echo '127.0.0.1 localhost' > /etc/hosts

if [ -x /usr/lib/systemd/systemd ]; then
    . /guest/systemd.sh
fi

mkdir /dev/pts /dev/shm
mount -t devpts -o ptmxmode=666 none /dev/pts
mount -t tmpfs none /dev/shm
mount -t tmpfs -o mode=755 none /run
mount -t cgroup2 -o nsdelegate none /sys/fs/cgroup
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr

# As under systemd, the tests start in a leaf that already holds processes.
cd /sys/fs/cgroup
mkdir -p user.slice/session.scope
for it in . user.slice; do echo '+cpu +memory +pids' > $it/cgroup.subtree_control; done
echo 0 > user.slice/session.scope/cgroup.procs
exec sh /guest/tests.sh
