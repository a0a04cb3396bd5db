#!/usr/bin/env bash
# Starts Slurm on loopback, with all its files in the given folder, and runs until it is killed.
# This machine plays two nodes. It needs root, and Debian's slurm-wlm and munge.
set -euo pipefail
home=$1
mkdir -p "$home"/{state,spool/first,spool/second}
head -c 128 /dev/urandom > "$home/munge.key"
chmod 600 "$home/munge.key"
node=$(hostname -s)
cat > "$home/slurm.conf" <<CONF
ClusterName=c2a
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=26817
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool/%n
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=DEFAULT CPUs=1 RealMemory=64000
NodeName=first NodeHostname=$node NodeAddr=127.0.0.1 Port=26818
NodeName=second NodeHostname=$node NodeAddr=127.0.0.1 Port=26819
PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
CONF
export SLURM_CONF=$home/slurm.conf
trap 'kill $(jobs -p)' EXIT
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
    --pid-file "$home/munge.pid" --seed-file "$home/munge.seed" &
until [ -S "$home/munge.socket" ]; do sleep 0.1; done
slurmctld -D &
slurmd -D -N first &
slurmd -D -N second &
wait
