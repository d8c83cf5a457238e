name: etcd-leader-kill
description: What a writer sees when the leader dies.
layer: real

params:
  rate: 200
  hosts: {default: [], help: "The ssh destinations of the nodes, each with etcd or the image. None is this machine."}
  image: {default: "", help: An image that has etcd on its PATH and no entrypoint. With it the nodes are containers.}
  ssh_config: {default: "", type: path, help: The ssh config file to use in place of your own.}

requires:
  commands:
    - {name: etcd, hint: "apt-get install etcd-server", if: not params.hosts and not params.image}

thresholds:
  outage_s: {value: 3, basis: "two election timeouts of at most 1 s each, plus a deadline"}

services:
  etcd:
    replicas: 3
    ssh: {to: "${{ params.hosts }}", config: "${{ params.ssh_config }}"}
    image: ${{ params.image }}
    ports: [client, peer]
    # etcd binds to no name but localhost, so on a host that goes by a name it listens on every address.
    command: >-
      etcd --name ${{ self.name }} --data-dir ${{ self.dir }}
      --listen-client-urls
      http://${{ self.addr.client if self.host is search('^([0-9.]+|localhost)$|:') else '0.0.0.0:' ~ self.ports.client }}
      --advertise-client-urls http://${{ self.addr.client }}
      --listen-peer-urls
      http://${{ self.addr.peer if self.host is search('^([0-9.]+|localhost)$|:') else '0.0.0.0:' ~ self.ports.peer }}
      --initial-advertise-peer-urls http://${{ self.addr.peer }}
      --initial-cluster ${{ services.etcd | fill('{name}=http://{addr.peer}') | join(',') }}
    ready:
      http: http://${{ self.addr.client }}/health

steps:
  - start: etcd
  - id: writes
    background: true
    load:
      grpc:
        target: ${{ services.etcd | fill('{addr.client}') }}
        proto: etcd.proto
        call: etcdserverpb.KV/Put
        message:
          key: key-${{ op.seq }}
          value: ${{ payload('256B') }}
      rate: ${{ params.rate }}
      duration: 10s
      request_timeout: 200ms
      allow_errors: true
  - sleep: 3s
  - id: leader
    wait:
      of: etcd
      http: http://${{ self.addr.client }}/metrics
      parse: prometheus
      until: value | metric('etcd_server_is_leader') == 1
  - kill: ${{ leader.instance }}
  - join: writes
  - assert: writes.longest_gap_s < thresholds.outage_s
  - record:
      outage_s: writes.longest_gap_s
