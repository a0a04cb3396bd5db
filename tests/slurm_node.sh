#!/usr/bin/env bash
# Starts a one-node Slurm on loopback, with all its files in the given folder, and runs until it is killed.
# It needs root, and Debian's slurm-wlm and munge.
set -euo pipefail
home=$1
mkdir -p "$home"/{state,spool}
head -c 128 /dev/urandom > "$home/munge.key"
chmod 600 "$home/munge.key"
node=$(hostname -s)
cat > "$home/slurm.conf" <<CONF
ClusterName=c2a
SlurmctldHost=$node(127.0.0.1)
SlurmctldPort=26817
SlurmdPort=26818
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=root
AuthInfo=socket=$home/munge.socket
StateSaveLocation=$home/state
SlurmdSpoolDir=$home/spool
SlurmctldPidFile=$home/slurmctld.pid
SlurmdPidFile=$home/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
MinJobAge=3600
NodeName=$node NodeAddr=127.0.0.1 CPUs=2 RealMemory=64000
PartitionName=main Nodes=$node Default=YES MaxTime=INFINITE State=UP
CONF
export SLURM_CONF=$home/slurm.conf
trap 'kill $(jobs -p)' EXIT
munged --foreground --force --key-file "$home/munge.key" --socket "$home/munge.socket" \
    --pid-file "$home/munge.pid" --seed-file "$home/munge.seed" &
until [ -S "$home/munge.socket" ]; do sleep 0.1; done
slurmctld -D &
slurmd -D &
wait
