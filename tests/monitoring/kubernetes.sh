#!/usr/bin/env bash
# Usage: kubernetes.sh MONITOR MANIFEST...
# Starts Kubernetes' API server, and has it accept each manifest and refuse a misspelt copy. No kubelet
# runs them. Then pods.py tries the files in the directory MONITOR.
# .ci/monitoring runs this in namespaces of its own, whose end stops the servers.
set -euo pipefail
monitor=$1
shift
token=$(openssl rand -hex 16)
echo "$token,admin,admin,system:masters" >tokens.csv
openssl genrsa -out accounts.key 2048 2>/dev/null

etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379 \
	--listen-peer-urls http://127.0.0.1:2380 >etcd.log 2>&1 &
# No controller runs to make the default service account, which that admission plugin would want.
kube-apiserver --etcd-servers http://127.0.0.1:2379 --cert-dir certificates --token-auth-file tokens.csv \
	--bind-address 127.0.0.1 --advertise-address 127.0.0.1 --endpoint-reconciler-type none --service-cluster-ip-range 10.0.0.0/24 \
	--service-account-issuer test --service-account-key-file accounts.key --service-account-signing-key-file accounts.key \
	--disable-admission-plugins ServiceAccount >apiserver.log 2>&1 &

ask() {
	kubectl --kubeconfig /dev/null --cache-dir kubectl --server https://127.0.0.1:6443 \
		--certificate-authority certificates/apiserver.crt --token "$token" "$@"
}
until ask get --raw /readyz >/dev/null 2>&1; do
	((SECONDS < 180)) || { tail etcd.log apiserver.log; exit 1; }
	sleep 1
done

for manifest; do
	if sed s/readOnlyRootFilesystem/readonlyRoot/ "$manifest" | ask create --validate=strict -f - 2>refusal; then exit 1; fi
	grep -q 'unknown field.*readonlyRoot' refusal
	ask create --validate=strict --warnings-as-errors -f "$manifest"
done

# Programs find the API server as they would in a pod. This /run is the namespace's own.
account=/run/secrets/kubernetes.io/serviceaccount
mount -t tmpfs none /run
mkdir -p $account
printf %s "$token" >$account/token
cp certificates/apiserver.crt $account/ca.crt
KUBECONFIG=/dev/null KUBERNETES_SERVICE_HOST=127.0.0.1 KUBERNETES_SERVICE_PORT=6443 python3 "$(dirname "$0")/pods.py" "$monitor"
