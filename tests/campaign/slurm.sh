# Starts a one-node Slurm from the unpacked packages in $SLURM, in the scene's own namespaces.
mkdir -p "$T/slurm/spool" "$T/slurm/links/sbin"
# Debian 12 ends the daemons' names in -wlm, and links them when it installs.
for file in "$SLURM"/usr/sbin/*-wlm; do
  name=${file##*/}
  [ ! -e "$file" ] || ln -s "$name" "$T/slurm/links/sbin/${name%-wlm}"
done
mount -t overlay overlay -o "lowerdir=$T/slurm/links:$(realpath "$SLURM/usr"):/usr" /usr
ip link set lo up
# With only 127.0.0.1, the resolver gives no IPv4 address.
ip address add 127.0.0.2/8 dev lo
export SLURM_CONF="$T/slurm/slurm.conf"
echo CgroupPlugin=cgroup/v1 > "$T/slurm/cgroup.conf"
cat > "$SLURM_CONF" <<END
ClusterName=test
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmUser=root
AuthType=auth/none
CredType=cred/none
AuthInfo=cred_expire=5
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
KillWait=2
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
SlurmdParameters=config_overrides
StateSaveLocation=$T/slurm/state
SlurmdSpoolDir=$T/slurm/spool
SlurmctldPidFile=$T/slurm/ctld.pid
SlurmdPidFile=$T/slurm/d.pid
NodeName=one NodeAddr=127.0.0.1 NodeHostname=$(hostname -s) CPUs=4
PartitionName=all Nodes=one Default=YES State=UP
END
slurmctld -D > "$T/slurm/ctld.log" 2>&1 &
controller=$!
slurmd -D -N one > "$T/slurm/d.log" 2>&1 &
node=$!
is_empty() { [ -z "$(squeue -h)" ]; }
stop() {
  [ $? = 0 ] || tail -n 20 "$T"/slurm/*.log out/slurm/*.log >&2 || true
  scancel --me && await is_empty || true
  kill $controller $node
  wait $controller $node || true
}
trap stop EXIT
is_idle() { [ "$(sinfo -h -o %t 2>/dev/null)" = idle ]; }
await is_idle
