site_name: quantour
theme:
  name: readthedocs
  highlightjs: false
extra_css: [manual.css]
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options: { warnings: false }
            show_root_heading: true
            show_source: false
            force_inspection: true
            filters: ["!^_"]
nav:
  - index.md
  - First steps:
      - In a clinic: first-clinic.md
      - With a survey: first-survey.md
      - Building a reference: first-reference.md
  - Screening:
      - app.md
      - standards.md
      - joint-screening.md
      - screening.md
      - follow-up.md
      - surveys.md
      - reports.md
  - Making references:
      - growth-charts.md
      - chart-method.md
      - lms.md
      - publishing.md
      - wei.md
  - Regression:
      - regression.md
      - formulas.md
      - inference.md
      - panels.md
      - lasso.md
      - leverage.md
      - directional-regression.md
      - solver.md
  - Depth:
      - depth.md
      - outliers.md
      - envelopes.md
      - bagplots.md
      - extremes.md
  - Peeling:
      - peeling.md
      - large-data.md
  - Other quantiles:
      - multivariate-quantiles.md
      - depth-quantiles.md
  - Reference:
      - files.md
      - coming-from.md
      - gallery.md
      - limits.md
      - performance.md
      - api.md
