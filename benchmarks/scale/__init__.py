"""The control plane with many sub-domains: a real API server, the real masters and agent, and no kubelets."""
