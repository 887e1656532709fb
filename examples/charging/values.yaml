# The balances, and the two datasets that calls are rated from. README.md makes the ConfigMaps.
topology:
  subdomains:
    - name: s1
      driver: valkey
      image: valkey/valkey:9.1.0
      datasets:
        pricing:
          version: "2026-12"
          from: {configMap: pricing-2026-12}
          key: [prefix] # it stays text, so it keeps its leading zeros
          columns: {rate: decimal, increment: integer}
        tax:
          version: "7"
          from: {configMap: tax-7}
          key: [region]
          columns: {rate: decimal}
