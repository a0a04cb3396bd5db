cores: all
scheduler: greedy
# A job's key already covers its settings, data and code.
rerun-triggers: [mtime]
drop-metadata: true
# Results arrive by one rename, and c2a's own locks end with their process, so a kill needs no clean-up.
ignore-incomplete: true
nolock: true
# A rule only starts its job's process, which needs no second snakemake.
force-use-threads: true
