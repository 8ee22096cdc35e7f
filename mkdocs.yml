site_name: oddsmith
site_description: Logistic regression that you can defend
strict: true
exclude_docs: |
  *.py
  __pycache__/
validation:
  omitted_files: warn
  anchors: warn
theme:
  name: material
  font: false
  features: [navigation.sections, content.code.copy]
markdown_extensions:
  - tables
  - toc: {permalink: true}
  - pymdownx.superfences
  - pymdownx.snippets: {base_path: ".", check_paths: true}
hooks: [docs/formulas.py]
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            show_bases: false
            separate_signature: true
            members_order: source
            filters: ["!^_"]
nav:
  - index.md
  - Learn: [tutorial.md, notebooks.md, coming-from.md]
  - 中文: [tutorial.zh.md, papers.zh.md, scorecards.zh.md]
  - Fit a model:
      - fitting.md
      - reading-files.md
      - missing-values.md
      - safeguards.md
      - repeated-rows.md
      - constraints.md
      - text.md
      - large-data.md
  - Judge it: [diagnostics.md, validation.md, reports.md]
  - Write a paper: [papers.md, inference.md, study-designs.md]
  - Build a scorecard: [scorecards.md, screening.md, bins.md, strategy.md, deployment.md]
  - Put it to work: [scikit-learn.md, scoring.md, service.md, exports.md, monitoring.md, updating.md]
  - Examples:
      - examples/index.md
      - examples/credit-risk.md
      - examples/scorecard-project.md
      - examples/heart-disease.md
      - examples/risk-factor-paper.md
      - examples/prediction-paper.md
      - examples/study-designs.md
      - examples/breast-cancer.md
      - examples/email-spam.md
      - examples/customer-churn.md
      - examples/review-sentiment.md
      - examples/digits.md
      - examples/ab-test.md
      - examples/downturn.md
  - Reference:
      - command-line.md
      - api.md
      - methods.md
      - findings.md
      - limits.md
      - model-file.md
      - performance.md
      - architecture.md
