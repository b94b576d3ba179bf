name: belated
description: Say how risky a change is among the repository's own commits, and which lines to read first.
branding:
  icon: eye
  color: orange

inputs:
  fail-above:
    description: Fail if the change ranks above this percentile. A push to the default branch never fails a gate.
    default: ""
  fail-unassessed:
    description: With true, fail if any file could not be assessed.
    default: "false"
  fixes:
    description: A file of the issue keys or commit ids that a tracker calls bugs.
    default: ""
  config:
    description: A config file to use in place of the base commit's .belated.toml.
    default: ""
  change:
    description: A commit or range to score in place of the event's own change.
    default: ""
  path:
    description: Where the repository is checked out. The paths of fixes and config start there.
    default: "."

outputs:
  percentile:
    description: The change's percentile. It is empty if the change was not assessed, or there was nothing to score.
    value: ${{ steps.score.outputs.percentile }}
  markdown:
    description: The path of the report in Markdown, which fits a pull request comment.
    value: ${{ steps.score.outputs.markdown }}
  sarif:
    description: The path of the annotations in SARIF.
    value: ${{ steps.score.outputs.sarif }}
  json:
    description: The path of the report in JSON.
    value: ${{ steps.score.outputs.json }}

runs:
  using: composite
  # Expressions reach the scripts only as variables, so that no name or input is ever read as code.
  # Python runs with -I, so that it imports nothing from the checkout or from the job's PYTHONPATH.
  steps:
    - id: change
      name: Find the change
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        CHANGE: ${{ inputs.change }}
        # A pull request's own head is scored, not GitHub's trial merge, whose line numbers may differ.
        BASE: ${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha }}
        TIP: ${{ github.event.pull_request.head.sha || github.event.merge_group.head_sha || github.sha }}
        BEFORE: ${{ github.event.before }}
        DEFAULT_BRANCH: ${{ github.event.repository.default_branch }}
      run: |
        fail() { echo "::error title=belated::$1"; exit 2; }
        fetch() { git fetch --quiet --no-tags --no-recurse-submodules "$@"; }
        obtain() { git cat-file -e "$1^{commit}" 2>/dev/null || fetch origin "$1"; }
        cure="Give actions/checkout the option fetch-depth: 0."

        shallow=$(git rev-parse --is-shallow-repository) || fail "There is no repository. Run actions/checkout first."
        if [ "$shallow" = true ]; then
          fetch --unshallow origin "$(git rev-parse HEAD)" || fail "The history could not be fetched. $cure"
        fi

        landed=false
        if [ "$GITHUB_EVENT_NAME" = push ] && [ "$GITHUB_REF" = "refs/heads/$DEFAULT_BRANCH" ]; then
          landed=true
        fi

        if [ -z "$CHANGE" ]; then
          obtain "$TIP" || fail "The change could not be fetched. $cure"
          if [ -n "$BASE" ]; then
            obtain "$BASE" || fail "The base of the change could not be fetched. $cure"
          elif [ "$GITHUB_EVENT_NAME" = push ]; then
            # A new branch has only zeros before it, and a forced push may have left nothing to fetch.
            if [[ $BEFORE =~ [^0] ]] && obtain "$BEFORE" 2>/dev/null; then
              BASE=$BEFORE
            elif [ "$landed" = false ]; then
              default="refs/remotes/origin/$DEFAULT_BRANCH"
              git show-ref --quiet --verify "$default" || fetch origin "refs/heads/$DEFAULT_BRANCH:$default" ||
                fail "The default branch could not be fetched. $cure"
              BASE=$(git rev-parse "$default")
            fi
          fi
          CHANGE="${BASE:+$BASE..}$TIP"
        fi

        [[ $CHANGE != *[$'\r\n']* ]] || fail "The input change must be one line."
        echo "change=$CHANGE" >> "$GITHUB_OUTPUT"
        echo "landed=$landed" >> "$GITHUB_OUTPUT"

    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: "3.14"
        update-environment: false

    - id: install
      name: Install belated
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        SOURCE: ${{ github.action_path }}
      run: |
        # Numba files its kernels under the path of their source, so this path is the same in every run.
        environment="$RUNNER_TEMP/belated-environment"
        "$PYTHON" -I -m venv "$environment"
        python="$environment/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then
          python="$environment/Scripts/python.exe"
        fi
        "$python" -I -m pip install --quiet --disable-pip-version-check --no-compile "$SOURCE"
        echo "python=$python" >> "$GITHUB_OUTPUT"

    - id: restore
      uses: actions/cache/restore@v5
      with:
        path: ${{ runner.temp }}/belated-cache
        key: belated-${{ runner.os }}-${{ runner.arch }}-${{ github.sha }}
        restore-keys: belated-${{ runner.os }}-${{ runner.arch }}-

    - id: score
      name: Score the change
      shell: bash
      working-directory: ${{ inputs.path }}
      env:
        PYTHON: ${{ steps.install.outputs.python }}
        CHANGE: ${{ steps.change.outputs.change }}
        LANDED: ${{ steps.change.outputs.landed }}
        FAIL_ABOVE: ${{ inputs.fail-above }}
        FAIL_UNASSESSED: ${{ inputs.fail-unassessed }}
        FIXES: ${{ inputs.fixes }}
        CONFIG: ${{ inputs.config }}
        NUMBA_CACHE_DIR: ${{ runner.temp }}/belated-cache/kernels
      run: |
        if [ "$FAIL_UNASSESSED" != true ] && [ "$FAIL_UNASSESSED" != false ]; then
          echo "::error title=belated::The input fail-unassessed must be true or false."
          exit 2
        fi
        reports=$(mktemp -d "$RUNNER_TEMP/belated-reports.XXXXXX")
        options=(
          --cache "$RUNNER_TEMP/belated-cache/history"
          --also "markdown=$reports/belated.md"
          --also "sarif=$reports/belated.sarif"
          --also "json=$reports/belated.json"
          --also "github=$reports/commands.txt"
        )
        [ -z "$FIXES" ] || options+=(--fixes "$FIXES")
        [ -z "$CONFIG" ] || options+=(--config "$CONFIG")
        # It is too late to stop what has landed, and a gate would only mark the default branch as broken.
        if [ "$LANDED" = false ]; then
          [ -z "$FAIL_ABOVE" ] || options+=(--fail-above "$FAIL_ABOVE")
          [ "$FAIL_UNASSESSED" = false ] || options+=(--fail-unassessed)
        fi

        # The report quotes subjects and source lines, which the runner must not take for commands.
        token=$("$PYTHON" -I -c 'import secrets; print(secrets.token_hex(), end="")')
        echo "::stop-commands::$token"
        status=0
        "$PYTHON" -I -X utf8 -m belated git score "${options[@]}" -- "$CHANGE" 2>&1 || status=$?
        echo "::$token::"
        if [ "$status" != 0 ] && [ "$status" != 3 ]; then
          exit "$status"
        fi

        cat "$reports/commands.txt"
        cat "$reports/belated.md" >> "$GITHUB_STEP_SUMMARY"
        percentile=$("$PYTHON" -I -c '
        import json, sys
        document = json.load(sys.stdin.buffer)
        entry = document.get("change") or next(iter(document["commits"]), {})
        percentile = entry.get("percentile")
        print("" if percentile is None else percentile, end="")
        ' < "$reports/belated.json")
        {
          echo "status=$status"
          echo "percentile=$percentile"
          echo "markdown=$reports/belated.md"
          echo "sarif=$reports/belated.sarif"
          echo "json=$reports/belated.json"
        } >> "$GITHUB_OUTPUT"

    # Every run can read the default branch's cache. Any other would serve one branch, and crowd out the job's own.
    - id: save
      if: >-
        steps.restore.outputs.cache-hit != 'true' &&
        (github.ref_name == github.event.repository.default_branch || !steps.restore.outputs.cache-matched-key)
      uses: actions/cache/save@v5
      with:
        path: ${{ runner.temp }}/belated-cache
        key: ${{ steps.restore.outputs.cache-primary-key }}

    # This comes last, so that a change that fails still leaves its reports and the cache.
    - id: gate
      name: Apply the gate
      if: steps.score.outputs.status == '3'
      shell: bash
      run: |
        echo "The change did not pass belated's gate. The job's summary has the report."
        exit 3
