# Sample Prometheus rules for the metrics of `stackbloom health --prometheus`. See tool.md.
groups:
  - name: stackbloom
    rules:
      - alert: FilterPartMissing
        expr: stackbloom_filter_problem{problem="missing_part"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.key }} is missing, and its filter gives errors"

      - alert: FilterAboutToRefuse
        expr: stackbloom_filter_problem{problem=~"nearly_full|no_room"}
        labels:
          severity: critical
        annotations:
          summary: "{{ $labels.key }} will soon refuse new items ({{ $labels.problem }})"

      # Only the worst filters have series of their own, so the lesser problems are counted.
      - alert: FiltersDegraded
        expr: stackbloom_troubled_filters{problem=~"unfinished|over_rate|overgrown"} > 0
        for: 30m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} filters are {{ $labels.problem }}. `stackbloom health` names them"

      - alert: FilterScanStale
        expr: time() - stackbloom_scan_timestamp_seconds > 1800
        labels:
          severity: warning
        annotations:
          summary: "`stackbloom health` has not finished a scan for half an hour"
