"""gRPC in a flow, against etcd."""

from tests.support import ROOT, need


def test_a_flow_writes_and_reads_back_and_counts_each_status(cli):
    need("etcd")
    scenario = """
        services:
          etcd:
            ports: [client, peer]
            command: >-
              etcd --data-dir ${{ self.dir }} --listen-peer-urls http://${{ self.addr.peer }}
              --initial-advertise-peer-urls http://${{ self.addr.peer }}
              --initial-cluster default=http://${{ self.addr.peer }}
              --listen-client-urls http://${{ self.addr.client }} --advertise-client-urls http://${{ self.addr.client }}
            ready: {http: "http://${{ self.addr.client }}/health"}
        steps:
          - start: etcd
          - id: calls
            load:
              count: 40
              allow_errors: true
              flow:
                steps:
                  - id: put
                    grpc:
                      <<: &etcd {target: "${{ services.etcd.addr.client }}", proto: PROTO}
                      call: etcdserverpb.KV/Put
                      message: {key: "${{ op.uuid if op.seq % 10 else '' }}"}
                  - id: read
                    grpc:
                      <<: *etcd
                      call: etcdserverpb.KV/Range
                      message: {key: "${{ op.uuid if op.seq != 1 else 'other' }}", count_only: true}
                    expect: [value.count == 1, status_code == 0]
                  - id: again
                    grpc:
                      <<: *etcd
                      call: etcdserverpb.KV/Put
                      message: {key: "${{ read.value.count if op.seq != 2 else read.value.absent }}"}
                      engine: grpcio
    """
    calls = cli.run(scenario.replace("PROTO", f"{ROOT}/scenarios/etcd/etcd.proto")).cell["steps"]["calls"]
    assert calls["error_kinds"] == {"INVALID_ARGUMENT": 4, "expect": 1, "no_data": 1}
    assert calls["by_status"] == {"OK": 36 + 36 + 34, "INVALID_ARGUMENT": 4}
    assert {name: each["ops"] for name, each in calls["by_name"].items()} == {"put": 40, "read": 36, "again": 34}
