---
breaking_changes:
  - >-
    The controller needs the Python library ``charset-normalizer`` to read a policy, study, catalogue or CSV file that
    is not Unicode. Run ``pip install charset-normalizer``, rebuild the execution environment, or save the file as
    UTF-8.
  - >-
    Studies - a profile is checked as one of ``mitigation_profiles`` is, so ``panic=`` is refused. Leave it out. A
    file in the working directory now comes before a ready study of the same name, as for policies.
  - >-
    An empty file as ``mitigation_catalogue`` is refused. To add nothing, leave the variable out.
minor_changes:
  - >-
    Every true or false value takes the words that Ansible takes, in variables, policies, studies and workload
    options.
bugfixes:
  - >-
    A file in a Cyrillic, Greek, Hebrew, Arabic, Chinese or Korean code page is no longer read as Western European
    where its words show the language. Any file that is not Unicode gets a warning that shows how it was read.
  - >-
    Oversized policies, YAML and CSV are refused quickly and in little memory. Keys now count towards YAML's limit of
    200,000 values.
