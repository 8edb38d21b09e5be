# Copy to .github/workflows/policy.yml in the repository that holds your spec, and set the two variables.
name: Policy review

on:
  pull_request:

permissions:
  contents: read

env:
  SPEC: museum.aesml
  PACKAGE: ${{ vars.ERISML_AES }} # a repository variable: git+URL@COMMIT of erisml-aes, or a wheel

jobs:
  review:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2 # the merge commit, and the base branch that is its first parent
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - name: Install
        run: pip install "$PACKAGE"
      - name: Layout
        run: erisml-aes fmt --check "$SPEC"
      - name: Lint
        run: erisml-aes lint --strict --format github "$SPEC"
      - name: What the change means
        if: ${{ !cancelled() }}
        # Add `--on decisions.sqlite` to list the past decisions that would change,
        # or `--fail-on manifold` to stop a change that measures every work anew.
        run: |
          if git cat-file -e "HEAD^:$SPEC" 2>/dev/null; then
            erisml-aes diff "HEAD^:$SPEC" "$SPEC" --format markdown >> "$GITHUB_STEP_SUMMARY"
          else
            echo "The spec is new." >> "$GITHUB_STEP_SUMMARY"
          fi
