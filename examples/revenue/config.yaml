# Checkpoints are found by this name, whatever the script's file is called.
pipeline.name: revenue
execution.checkpointing:
  dir: state
  interval: 500 ms
