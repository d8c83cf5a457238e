# Every limit of the suite, for both layers. A new one needs its derivation, or the word "provisional".
thresholds:
  client_bytes_per_s: {value: 524288, basis: provisional}
  worker_tick_ms: {value: 16.7, basis: one tick at 60 Hz}
  restore_per_container_s: {value: 2, basis: provisional}
  session_reclaim_s: {value: 10, basis: the coordination deadline}
  control_plane_stall_s: {value: 5, basis: provisional}
  # A restore step may take baseline_factor × max(its step in the baseline, baseline_floor_s).
  baseline_factor: {value: 6, basis: provisional}
  baseline_floor_s: {value: 0.05, basis: provisional}
