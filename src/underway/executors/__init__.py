"""Stand-ins for System Upgrade Controller and Helm Controller, for the Plans and HelmCharts that we write.

It exports nothing: it is three programs, of which `drain` and `interrupted` run in the Jobs.
"""
