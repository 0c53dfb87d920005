# Records an agent on GitHub Actions, and uploads the findings to code scanning.
# Copy it to .github/workflows/, replace OWNER/deed@COMMIT with deed's repository and a commit of it,
# and set the secrets ANTHROPIC_API_KEY and DEED_KEY (the content of a key from `deed keygen -o ci-key`).
name: Recorded agent

on:
  workflow_dispatch:
    inputs:
      task:
        description: What the agent is to do
        required: true

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  agent:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false

      - run: npm install --global @anthropic-ai/claude-code

      # Whoever can read the repository can read the evidence. It holds the agent's output and the files that it changed.
      - uses: OWNER/deed@COMMIT
        env:
          ANTHROPIC_API_KEY: ${{ secrets.ANTHROPIC_API_KEY }}
        with:
          command: claude --permission-mode dontAsk --allowedTools Bash Write Edit Read -p --
          prompt: ${{ inputs.task }}
          options: --timeout 30m
          key: ${{ secrets.DEED_KEY }}
