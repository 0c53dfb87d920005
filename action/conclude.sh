# Fails unless the run is clean and the command succeeded.
set -euo pipefail

if [[ $DEED_VERDICT != 0 ]]; then
    echo "::error::The run is not clean: deed verify exited with $DEED_VERDICT. The job's summary says why."
    exit "${DEED_VERDICT:-2}"
fi
if [[ $DEED_STATUS != 0 ]]; then
    echo "::error::The run is clean, but deed run exited with $DEED_STATUS."
    exit "${DEED_STATUS:-2}"
fi
