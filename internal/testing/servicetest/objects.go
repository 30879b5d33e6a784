package servicetest

import (
	"context"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/leaving"
)

// Outside is the address of a client on the internet.
const Outside = "198.51.100.7"

// split takes "name", which is in the namespace "shop", or "namespace/name".
func split(key string) (namespace, name string) {
	if namespace, name, qualified := strings.Cut(key, "/"); qualified {
		return namespace, name
	}
	return "shop", key
}

// NewService returns a Service of the type LoadBalancer with the ports 80 and 443, which have no node ports yet.
func NewService(key string) *corev1.Service {
	namespace, name := split(key)
	return &corev1.Service{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, Annotations: map[string]string{}},
		Spec: corev1.ServiceSpec{Type: corev1.ServiceTypeLoadBalancer, Ports: []corev1.ServicePort{
			{Name: "http", Protocol: corev1.ProtocolTCP, Port: 80}, {Name: "https", Protocol: corev1.ProtocolTCP, Port: 443},
		}},
	}
}

// AddService stores a NewService with the edits. Its ports get the next node ports, from 30001 on, before they are edited.
func (w *World) AddService(key string, edits ...func(*corev1.Service)) *corev1.Service {
	ginkgo.GinkgoHelper()
	service := NewService(key)
	for i := range service.Spec.Ports {
		service.Spec.Ports[i].NodePort = 30000 + w.next(&w.nodePorts)
	}
	for _, edit := range edits {
		edit(service)
	}
	return must(w.Kube.CoreV1().Services(service.Namespace).Create(w.Ctx, service, metav1.CreateOptions{}))
}

func (w *World) next(counter *int32) int32 {
	w.mu.Lock()
	defer w.mu.Unlock()
	*counter++
	return *counter
}

// Expose adds a Service, and returns its address once it has one.
func (w *World) Expose(key string, edits ...func(*corev1.Service)) string {
	ginkgo.GinkgoHelper()
	w.AddService(key, edits...)
	return w.AwaitAddress(key)
}

// AwaitAddress returns the Service's address once it has one.
func (w *World) AwaitAddress(key string) string {
	ginkgo.GinkgoHelper()
	w.Await("an address for "+key, func() bool { return w.Address(key) != "" })
	return w.Address(key)
}

// Address returns the one in the Service's status, or "".
func (w *World) Address(key string) string {
	for _, ingress := range w.Service(key).Status.LoadBalancer.Ingress {
		return ingress.IP
	}
	return ""
}

// Service returns the Service, or nil if there is none.
func (w *World) Service(key string) *corev1.Service {
	ginkgo.GinkgoHelper()
	namespace, name := split(key)
	service, err := w.Kube.CoreV1().Services(namespace).Get(w.Ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return must(service, err)
}

// EditService changes a Service, but not its status.
func (w *World) EditService(key string, edit func(*corev1.Service)) {
	ginkgo.GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		service := w.Service(key)
		edit(service)
		_, err := w.Kube.CoreV1().Services(service.Namespace).Update(w.Ctx, service, metav1.UpdateOptions{})
		return err
	})).To(Succeed())
}

// BeginDeletion deletes a Service, which stays for as long as it has its finalizer.
func (w *World) BeginDeletion(key string) {
	ginkgo.GinkgoHelper()
	namespace, name := split(key)
	Expect(w.Kube.CoreV1().Services(namespace).Delete(w.Ctx, name, metav1.DeleteOptions{})).To(Succeed())
}

// DeleteService returns once the Service is gone.
func (w *World) DeleteService(key string) {
	ginkgo.GinkgoHelper()
	w.BeginDeletion(key)
	w.Await(key+" to go", func() bool { return w.Service(key) == nil })
}

// SetEndpoints gives the Service one pod on each of the Nodes, and no other. A name that ends in "!" has a pod that is not ready.
func (w *World) SetEndpoints(key string, nodes ...string) {
	ginkgo.GinkgoHelper()
	namespace, name := split(key)
	slice := &discoveryv1.EndpointSlice{
		ObjectMeta:  metav1.ObjectMeta{Namespace: namespace, Name: name + "-abcde", Labels: map[string]string{discoveryv1.LabelServiceName: name}},
		AddressType: discoveryv1.AddressTypeIPv4,
	}
	for _, node := range nodes {
		node, unready := strings.CutSuffix(node, "!")
		slice.Endpoints = append(slice.Endpoints, discoveryv1.Endpoint{NodeName: &node, Conditions: discoveryv1.EndpointConditions{Ready: new(!unready)}})
	}
	client := w.Kube.DiscoveryV1().EndpointSlices(namespace)
	if _, err := client.Update(w.Ctx, slice, metav1.UpdateOptions{}); err != nil {
		must(client.Create(w.Ctx, slice, metav1.CreateOptions{}))
	}
}

// AddNode adds a Node that is Ready, and returns its address. Those are 10.200.0.1, 10.200.0.2 and so on.
func (w *World) AddNode(name string, edits ...func(*corev1.Node)) string {
	ginkgo.GinkgoHelper()
	number := w.next(&w.nodes)
	address := fmt.Sprintf("10.200.%d.%d", number/250, number%250)
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Spec:       corev1.NodeSpec{ProviderID: "test://" + name},
		Status:     corev1.NodeStatus{Addresses: []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: address}}},
	}
	Ready(node)
	for _, edit := range edits {
		edit(node)
	}
	must(w.Kube.CoreV1().Nodes().Create(w.Ctx, node, metav1.CreateOptions{}))
	return address
}

// Node returns the Node, which must exist.
func (w *World) Node(name string) *corev1.Node {
	ginkgo.GinkgoHelper()
	return must(w.Kube.CoreV1().Nodes().Get(w.Ctx, name, metav1.GetOptions{}))
}

// EditNode changes a Node, and then its status.
func (w *World) EditNode(name string, edit func(*corev1.Node)) {
	ginkgo.GinkgoHelper()
	nodes := w.Kube.CoreV1().Nodes()
	for _, write := range []func(context.Context, *corev1.Node, metav1.UpdateOptions) (*corev1.Node, error){nodes.Update, nodes.UpdateStatus} {
		Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
			node := w.Node(name)
			edit(node)
			_, err := write(w.Ctx, node, metav1.UpdateOptions{})
			return err
		})).To(Succeed())
	}
}

// DeleteNode deletes a Node.
func (w *World) DeleteNode(name string) {
	ginkgo.GinkgoHelper()
	Expect(w.Kube.CoreV1().Nodes().Delete(w.Ctx, name, metav1.DeleteOptions{})).To(Succeed())
}

// LoadBalanced reports whether the Node has the annotation for which the machine controller waits.
func (w *World) LoadBalanced(name string) bool { return leaving.LoadBalanced(w.Node(name)) }

// Ready makes a Node Ready.
func Ready(node *corev1.Node) { setCondition(node, corev1.NodeReady, corev1.ConditionTrue) }

// Unready makes a Node look as it does when its kubelet is not heard from.
func Unready(node *corev1.Node) { setCondition(node, corev1.NodeReady, corev1.ConditionUnknown) }

// Terminating marks a Node as MCM does before a drain.
func Terminating(node *corev1.Node) { setCondition(node, "Terminating", corev1.ConditionTrue) }

// Excluded marks a Node as the machine controller does before it stops the VM.
func Excluded(node *corev1.Node) {
	metav1.SetMetaDataLabel(&node.ObjectMeta, corev1.LabelNodeExcludeBalancers, "true")
}

func setCondition(node *corev1.Node, kind corev1.NodeConditionType, status corev1.ConditionStatus) {
	others := slices.DeleteFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool { return c.Type == kind })
	node.Status.Conditions = append(others, corev1.NodeCondition{Type: kind, Status: status, LastTransitionTime: metav1.Now()})
}

// Reached returns the addresses of the nodes at which a TCP connection from Outside may arrive.
func (w *World) Reached(address string, port int) (nodes []string) {
	for _, target := range w.VCD.Trace(Outside, address, port, "TCP").Targets {
		host, _, _ := net.SplitHostPort(target)
		nodes = append(nodes, host)
	}
	return nodes
}
