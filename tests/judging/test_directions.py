from runner.judging.directions import direction, undirected

LOWER = """
    push_s wall_ms cpu_us step_ns stored_bytes push_requests api_calls errors errors_per_s lost s PUSH_S
    p99 p50 p999 p99_9 p99.9 latency_p99 p99_latency readP99 latency ok_p99_ms latency_ms_max per_container_s
    failures_per_s failed_ops lost_ops lostOps timeouts_per_s timed_out_ops dropped_mibps error_pct error_rate
    retries_per_s cache_misses_per_s http_5xx_per_s requests_with_errors errors_after_restart no_route_errors timed_out
"""
HIGHER = """
    ops_per_s hot_mibps read_ops reads_ok max_rate throughput rx_bytes_per_s ops_per_ms rival_per_cpu_s rps
    p50_ops_per_s ops_per_s_p50 throughput_p99_9 ok_requests successful_calls retries_ok failover_ops_per_s
    ops_after_failure_per_s error_free_ops outage_ops_per_s opsPerSecond_ops
"""
NEITHER = "widgets cpu_pct p2 mirrors count not_lost ops_until_failure é"


def test_a_name_gives_its_direction():
    for names, expected in ((LOWER, "lower"), (HIGHER, "higher"), (NEITHER, None)):
        assert {name: direction(name) for name in names.split()} == dict.fromkeys(names.split(), expected)


def test_better_gives_a_direction_to_a_name_without_one():
    assert undirected(["t_s", "widgets", "score"], {"score": "higher"}) == ["widgets"]
