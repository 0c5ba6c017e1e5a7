# For `dagster dev`. It loads the study named by LIFECOURSE_STUDY, else study.toml or demo/study.toml in this folder.
load_from:
  - python_module:
      module_name: lifecourse.definitions
      working_directory: .
