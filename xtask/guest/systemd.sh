# Part of init.sh: sets up a user with sudo, an EFI partition and Docker, and becomes systemd.
printf '%s\n' me:x:1000:1000::/home/me:/bin/bash messagebus:x:100:100::/:/bin/false >> /etc/passwd
printf '%s\n' me:x:1000: messagebus:x:100: docker:x:101:me >> /etc/group
install -d -o me -g me /home/me
chmod 4755 /usr/bin/sudo
echo 'ALL ALL=(ALL:ALL) NOPASSWD: ALL' > /etc/sudoers.d/everyone
printf '%s\n' 'passwd: files systemd' 'group: files systemd' 'hosts: files' > /etc/nsswitch.conf
for it in auth account password session; do echo "$it required pam_permit.so" > /etc/pam.d/common-$it; done
cp /etc/pam.d/common-session /etc/pam.d/common-session-noninteractive
tr -d - < /proc/sys/kernel/random/uuid > /etc/machine-id

mkdir -p /boot/efi /etc/docker
mkfs.vfat -C /var/efi.img 8192 > /dev/null
mount -o loop,umask=077 /var/efi.img /boot/efi
echo '{"bridge": "none", "iptables": false, "storage-driver": "overlay2"}' > /etc/docker/daemon.json

# Emulation is too slow for systemd's usual patience.
printf '%s\n' '[Manager]' DefaultTimeoutStartSec=900 | tee /etc/systemd/user.conf > /etc/systemd/system.conf
# This tells systemd that no cache needs rebuilding.
touch /etc/.updated /var/.updated
cat > /etc/systemd/system/tests.service <<END
[Unit]
Wants=basic.target systemd-logind.service systemd-user-sessions.service docker.socket
After=basic.target systemd-logind.service systemd-user-sessions.service docker.socket
[Service]
Environment=PORT=$PORT TESTS=$TESTS PATH=$PATH HOME=$HOME
ExecStart=/bin/sh /guest/tests.sh
IgnoreSIGPIPE=no
END
exec /usr/lib/systemd/systemd --unit=tests.service
