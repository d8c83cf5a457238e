# Three etcd nodes, and the probe and routines that the failure scenarios share.
params:
  rate: {default: 100, help: Writes per second.}
  hosts: {default: [], help: "The ssh destinations of the nodes, each with etcd or the image. None is this machine."}
  image: {default: "", help: An image that has etcd on its PATH and no entrypoint. With it the nodes are containers.}
  ssh_config: {default: "", type: path, help: The ssh config file to use in place of your own.}

requires:
  commands:
    - {name: etcd, hint: "apt-get install etcd-server", if: not params.hosts and not params.image}

thresholds:
  outage_s: {value: 3, basis: "one election after a timeout of at most 2 s, plus the request timeout and reconnecting"}

services:
  etcd:
    replicas: 3
    ssh: {to: "${{ params.hosts }}", config: "${{ params.ssh_config }}"}
    image: ${{ params.image }}
    ports: [client, peer]
    # etcd binds to no name but localhost, so on a host that goes by a name it listens on every address.
    command: >-
      etcd --name ${{ self.name }} --data-dir ${{ self.dir }} --pre-vote
      --listen-client-urls
      http://${{ self.addr.client if self.host is search('^([0-9.]+|localhost)$|:') else '0.0.0.0:' ~ self.ports.client }}
      --advertise-client-urls http://${{ self.addr.client }}
      --listen-peer-urls
      http://${{ self.addr.peer if self.host is search('^([0-9.]+|localhost)$|:') else '0.0.0.0:' ~ self.ports.peer }}
      --initial-advertise-peer-urls http://${{ peers[self.index - 1] }}
      --initial-cluster
      ${{ services.etcd | zip(peers) | fill('{0.name}=http://{1}') | join(',') }}
    ready:
      http: http://${{ self.addr.client }}/health

probes:
  status:
    http: {url: "http://${{ self.addr.client }}/v3/maintenance/status", json: {}}
    parse: json

routines:
  find_leader:
    - id: leader
      wait: {probe: status, of: etcd, until: value.header.member_id == value.leader}

  # Wait until the node `args.node` has applied `args.writes` more writes.
  progress:
    - id: now
      wait: {probe: status, of: "${{ args.node }}"}
    - wait:
        probe: status
        of: ${{ args.node }}
        every: 100ms
        until: value.header.revision | int >= now.value.header.revision | int + args.writes

  # Every acknowledged write had a key of its own, so there must be at least as many keys.
  nothing_lost:
    - id: keys
      wait:
        grpc:
          target: ${{ args.node.addr.client }}
          proto: etcd.proto
          call: etcdserverpb.KV/Range
          message: {key: "key-", range_end: "key.", count_only: true}
    - assert:
        name: ${{ args.node.name }} has at least as many keys as were acknowledged
        that: keys.value.count >= args.acknowledged
