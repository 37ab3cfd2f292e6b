# The static checks of .ci/run, with the locked versions in .venv.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: .venv/bin/ruff check --fix
        language: system
        types: [python]
      - id: ruff-format
        name: ruff format
        entry: .venv/bin/ruff format
        language: system
        types: [python]
      - id: mypy
        name: mypy
        entry: .venv/bin/mypy --strict core app
        language: system
        files: ^(core|app)/
        pass_filenames: false
      - id: import-linter
        name: import-linter
        entry: .venv/bin/lint-imports
        language: system
        files: ^(core/|app/|pyproject\.toml)
        pass_filenames: false
