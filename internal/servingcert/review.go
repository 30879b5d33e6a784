// Package servingcert decides whether a kubelet's request for a serving certificate may be approved.
// It only compares what it is given. The csr loop reads the cluster and VCD, and acts on the decision.
package servingcert

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	certificatesv1 "k8s.io/api/certificates/v1"
)

// Outcome says what to do with a certificate signing request. No outcome denies the request: a denial is
// final, and would keep another approver or an administrator from deciding.
type Outcome string

// These are the outcomes of Review.
const (
	// Approved means that everything in the request agrees with a Machine and its VM.
	Approved Outcome = "approved"
	// Refused means that the request is about one of our Machines, and does not agree with it.
	Refused Outcome = "refused"
	// Ignored means that the request is for another approver to judge.
	Ignored Outcome = "ignored"
	// Waiting means that nothing is wrong so far, but VCD does not yet show enough of the VM.
	Waiting Outcome = "waiting"
)

// Machine is what the review must know of a Machine.
type Machine struct {
	// Name is also the host name of its VM, and so the name of its Node.
	Name string
	// NodeLabel is the Node that MCM has recorded for it. It is empty until the VM is made.
	NodeLabel      string
	JoinsByKubeadm bool
	Deleting       bool
}

// VM is what a direct read of VCD shows of a Machine's VM.
type VM struct {
	Running   bool
	Addresses []netip.Addr
}

// Decision is the result of Review.
type Decision struct {
	Outcome Outcome
	// Machine names the Machine that the request is about. It is empty if there is none.
	Machine string
	// Why is a clause for an Event, such as "the Machine is being deleted".
	Why string
	// DependsOnVM is set if a later read of the VM could lead to another outcome.
	DependsOnVM bool
}

// Review decides whether a request for a kubelet's serving certificate may be approved.
// It does not look at the Node, because a kubelet can write any address into its own Node.
//
// Call it first with a nil vm. If the decision depends on the VM, read that of the decision's
// Machine and call it again. That way a request that is wrong in itself costs no request to VCD.
func Review(csr *certificatesv1.CertificateSigningRequest, machines []Machine, vm *VM) Decision {
	if csr.Spec.SignerName != certificatesv1.KubeletServingSignerName {
		return Decision{Outcome: Ignored, Why: "it is not for a kubelet's serving certificate"}
	}
	node, candidates := nodeOfCSR(csr, machines)
	if len(candidates) == 0 {
		return Decision{Outcome: Ignored, Why: fmt.Sprintf("its requester %.100q is not the kubelet of any Machine", csr.Spec.Username)}
	}
	i := slices.IndexFunc(candidates, func(machine Machine) bool { return machine.JoinsByKubeadm })
	if i < 0 {
		return Decision{Outcome: Ignored, Machine: candidates[0].Name, Why: "the Machine's class does not join by kubeadm"}
	}
	machine := candidates[i]

	refuse := func(why string) Decision {
		return Decision{Outcome: Refused, Machine: machine.Name, Why: why}
	}
	switch {
	case len(candidates) > 1:
		return refuse(fmt.Sprintf("Machines %s and %s both claim the Node %s; delete the wrong one", candidates[0].Name, candidates[1].Name, node))
	case machine.Name != node:
		return refuse(fmt.Sprintf("the Machine's label names the Node %s, but its VM's host name is %s", node, machine.Name))
	case machine.Deleting:
		return refuse("the Machine is being deleted")
	}
	addresses, err := checkServingRequest(csr.Spec, node)
	if err != nil {
		return refuse(err.Error())
	}
	outcome, why := compareWithVM(addresses, vm)
	return Decision{Outcome: outcome, Machine: machine.Name, Why: why, DependsOnVM: outcome != Approved}
}

// nodeOfCSR returns the Node that a request is about, and the Machines that name that Node as theirs.
// If the requester is not the kubelet of any Machine, the request's subject decides. A request that
// somebody else makes in a Machine's name is then reported on that Machine.
func nodeOfCSR(csr *certificatesv1.CertificateSigningRequest, machines []Machine) (node string, candidates []Machine) {
	users := []string{csr.Spec.Username}
	if request, err := parseCSR(csr.Spec.Request); err == nil {
		users = append(users, request.Subject.CommonName)
	}
	for _, user := range users {
		node, isKubelet := strings.CutPrefix(user, kubeletUserPrefix)
		if !isKubelet || node == "" {
			continue
		}
		for _, machine := range machines {
			if machine.Name == node || machine.NodeLabel == node {
				candidates = append(candidates, machine)
			}
		}
		if len(candidates) > 0 {
			// A cache lists Machines in any order. Unsorted, the same decision would be worded differently each time.
			slices.SortFunc(candidates, func(a, b Machine) int { return strings.Compare(a.Name, b.Name) })
			return node, candidates
		}
	}
	return "", nil
}

// compareWithVM approves a request only if VCD shows each requested address on the running VM.
func compareWithVM(requested []netip.Addr, vm *VM) (outcome Outcome, why string) {
	switch {
	case vm == nil:
		return Waiting, "the VM has not been read"
	case !vm.Running:
		return Waiting, "VCD shows no running VM for the Machine"
	case len(vm.Addresses) == 0:
		return Waiting, "VCD shows no address for the VM yet; it learns a DHCP address from VMware Tools in the guest"
	}
	for _, address := range requested {
		if !slices.Contains(vm.Addresses, address) {
			return Refused, fmt.Sprintf("it asks for the address %s, but VCD shows only %s for the VM", address, vm.Addresses)
		}
	}
	return Approved, "its requester, name and addresses agree with the Machine and its VM"
}
