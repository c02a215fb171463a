site_name: doetune
theme:
  name: readthedocs
  highlightjs: false
use_directory_urls: false
validation:
  omitted_files: warn
  anchors: warn
nav:
  - index.md
  - Guides:
      - Tune a command: tune-a-command.md
      - Tune a function: python.md
      - Tune an exact solver: exact-solvers.md
      - Model quality and time: model.md
      - Come from irace or SMAC: other-tuners.md
      - Use a cluster: clusters.md
      - Read the report: report.md
      - Design an experiment: designs.md
      - Analyse a table: analysis.md
  - Reference:
      - The study file: study-file.md
      - The commands: commands.md
      - The Python API: api.md
  - Methods:
      - The default: methods.md
      - The first paper's strategies: strategies.md
      - The bundled heuristics: targets.md
  - Measurements:
      - Benchmarks: benchmarks.md
      - The papers' experiments: papers.md
  - Architecture: architecture.md
