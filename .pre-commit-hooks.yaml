- id: belated
  name: belated
  description: Say how risky the staged change is, and which lines to read first.
  entry: belated git score --staged
  language: python
  # It scores the change as a whole, and one that only deletes files has no names to pass.
  pass_filenames: false
  always_run: true
  # pre-commit would hide the advice of a hook that passes.
  verbose: true
  # Not pre-merge-commit: git runs that only for a merge without conflicts, which adds nothing of its own.
  stages: [pre-commit]
  minimum_pre_commit_version: "3.2.0"
