name: deed
description: Records what a command really does, judges the record, and hands on the findings and the evidence

inputs:
  command:
    description: The command and its arguments. Quotes group words, but no shell reads it
    required: true
  prompt:
    description: One more argument for the command, passed exactly as it is
    default: ""
  options:
    description: More options for `deed run`, such as `--allow-host registry.npmjs.org` or `--policy rules.toml`
    default: ""
  discard:
    description: Throw the command's changes away, so that it cannot alter what later steps run. They are kept as a patch
    default: "true"
  key:
    description: The private key that signs the evidence, from a secret. Without one, a key is made on the runner
    default: ""
  timestamp-root:
    description: A file of root certificates. The verdict then requires the timestamps of `--timestamp URL`
    default: ""
  program:
    description: A deed that is installed already. Without one, deed is built from this action's own source
    default: ""
  upload-sarif:
    description: Upload the findings to code scanning. The job needs `security-events` to be `write`
    default: "true"
  artifact:
    description: The name under which the evidence is uploaded. Leave it empty to upload nothing
    default: deed-evidence

outputs:
  status:
    description: The exit status of `deed verify`, which is 0 for a clean run
    value: ${{ steps.judge.outputs.status }}
  command-status:
    description: The exit status of `deed run`
    value: ${{ steps.record.outputs.status }}
  folder:
    description: The folder that holds run.deed, key.pub, deed.sarif, verdict.json, report.html and run.patch
    value: ${{ steps.record.outputs.folder }}
  evidence:
    description: The path of the recording
    value: ${{ steps.record.outputs.folder }}/run.deed
  sarif:
    description: The path of the findings, as SARIF
    value: ${{ steps.record.outputs.folder }}/deed.sarif

# Inputs reach the scripts only as variables, so none is ever read as shell code.
runs:
  using: composite
  steps:
    - id: install
      shell: bash
      env:
        DEED_PROGRAM: ${{ inputs.program }}
      run: bash "$GITHUB_ACTION_PATH/action/install.sh"

    - id: record
      shell: bash
      env:
        DEED_PROGRAM: ${{ steps.install.outputs.program }}
        DEED_COMMAND: ${{ inputs.command }}
        DEED_PROMPT: ${{ inputs.prompt }}
        DEED_OPTIONS: ${{ inputs.options }}
        DEED_DISCARD: ${{ inputs.discard }}
        DEED_KEY: ${{ inputs.key }}
      run: bash "$GITHUB_ACTION_PATH/action/record.sh"

    - id: judge
      shell: bash
      env:
        DEED_PROGRAM: ${{ steps.install.outputs.program }}
        DEED_FOLDER: ${{ steps.record.outputs.folder }}
        DEED_TIMESTAMP_ROOT: ${{ inputs.timestamp-root }}
      run: bash "$GITHUB_ACTION_PATH/action/judge.sh"

    - uses: actions/upload-artifact@v4
      if: inputs.artifact != ''
      with:
        name: ${{ inputs.artifact }}
        path: ${{ steps.record.outputs.folder }}

    - uses: github/codeql-action/upload-sarif@v4
      if: inputs.upload-sarif == 'true'
      with:
        sarif_file: ${{ steps.record.outputs.folder }}/deed.sarif
        category: deed

    # It comes last, so that a run which is not clean has been handed on first.
    - id: conclude
      shell: bash
      env:
        DEED_VERDICT: ${{ steps.judge.outputs.status }}
        DEED_STATUS: ${{ steps.record.outputs.status }}
      run: bash "$GITHUB_ACTION_PATH/action/conclude.sh"
