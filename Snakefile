from c2a.source import WORKFLOW

workflow.include(WORKFLOW / "rules/all.smk", overwrite_default_target=True)
