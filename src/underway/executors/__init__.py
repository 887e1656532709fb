"""The executors stand in for System Upgrade Controller and Helm Controller.

They serve the Plans and HelmCharts that we write. The package exports nothing: it is three programs, of which
`drain` and `interrupted` run in the Jobs.
"""
