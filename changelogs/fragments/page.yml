---
minor_changes:
  - >-
    ``report.html`` opens with who is exposed, whether the policy holds, what to do next and what it costs. Every count
    leads to its hosts, which can be filtered exactly, linked to, copied, downloaded and printed.
  - >-
    The comparison with a baseline names the earlier run and its date, and says how far each cost moved and which
    profile moved it. ``report.json`` has that in ``baseline.cost[].sides``.
bugfixes:
  - >-
    A host of another tier, which was skipped or only audited, no longer counts in a cohort's capacity or in
    ``recommended-policy.yml`` because it has the same hardware.
  - >-
    The page's table of hosts shows the applications' figure, as the cards do, and clips nothing on a phone.
    Microcode that lacks a fix is no longer shown as current.
  - The report of a self-test is titled by its outcome, not "no measurements".
