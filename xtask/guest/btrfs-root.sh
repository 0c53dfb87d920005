# Part of init.sh: moves to the second disk, laid out in subvolumes as distributions install it.
modprobe -a virtio_blk btrfs
mkdir -p /mnt
mount /dev/vda /mnt
btrfs --quiet subvolume snapshot /mnt /mnt/@
btrfs --quiet subvolume create /mnt/@home
umount /mnt
mount -o subvol=@ /dev/vda /mnt
# A checkout under /home keeps its path.
mkdir -p /mnt/home /mnt/mnt /mnt/old-home
mount -o subvol=@home /dev/vda /mnt/old-home
cp -a /mnt/home/. /mnt/old-home
mount --move /mnt/old-home /mnt/home
rmdir /mnt/old-home
for it in proc sys dev; do mount --move /$it /mnt/$it; done
cd /mnt
pivot_root . mnt
cd /
umount --lazy /mnt
