# A Service that gets a load balancer in VCD. It needs the cloud controller, with loadBalancers in its
# configuration; see docs/load-balancers.md. Apply it to the cluster that the nodes join.
apiVersion: v1
kind: Service
metadata:
  name: web
  annotations:
    # A certain address, or one that only the networks behind the edge gateway reach:
    # vcd.gardener.cloud/load-balancer-address: 203.0.113.50
    # vcd.gardener.cloud/load-balancer-internal: "true"
    # End TLS at the load balancer, with a certificate from the org's library:
    # vcd.gardener.cloud/load-balancer-tls-ports: https
    # vcd.gardener.cloud/load-balancer-certificate: shop.example.com
spec:
  type: LoadBalancer
  selector:
    app: web
  ports:
    - {name: http, port: 80, targetPort: 8080}
    - {name: https, port: 443, targetPort: 8443}
  # Let in only these clients:
  # loadBalancerSourceRanges: [198.51.100.0/24]
