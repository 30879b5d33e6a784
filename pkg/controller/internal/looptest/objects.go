package looptest

import (
	"context"
	"encoding/json"
	"maps"
	"strings"
	"testing/synctest"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	machineclient "github.com/gardener/machine-controller-manager/pkg/client/clientset/versioned/typed/machine/v1alpha1"
	mcm "github.com/gardener/machine-controller-manager/pkg/util/provider/driver"
	"github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/api"
)

// Each method here that changes an object returns once the controller has seen the change. No time passes
// for that, so a loop that waits for VCD or for a timer needs World.Wait as well.

// SecretName is the name of the Secret that every class of AddClass uses. A new World has it.
const SecretName = "vcd"

// Machines is the spec's own client. APIServer.Fail does not affect it, nor the four below.
func (w *World) Machines() machineclient.MachineInterface {
	return w.specClients.Machines.MachineV1alpha1().Machines(Namespace)
}

// Classes is the spec's own client.
func (w *World) Classes() machineclient.MachineClassInterface {
	return w.specClients.Machines.MachineV1alpha1().MachineClasses(Namespace)
}

// Deployments is the spec's own client.
func (w *World) Deployments() machineclient.MachineDeploymentInterface {
	return w.specClients.Machines.MachineV1alpha1().MachineDeployments(Namespace)
}

// Secrets is the spec's own client for the Secrets of classes.
func (w *World) Secrets() typedcorev1.SecretInterface {
	return w.specClients.Control.CoreV1().Secrets(Namespace)
}

// TargetClient is the spec's own client for the target cluster.
func (w *World) TargetClient() kubernetes.Interface { return w.specClients.Target }

// Nodes is short for the Nodes of TargetClient.
func (w *World) Nodes() typedcorev1.NodeInterface { return w.TargetClient().CoreV1().Nodes() }

// client is what the typed clients of all kinds have in common.
type client[T any] interface {
	Get(context.Context, string, metav1.GetOptions) (*T, error)
	Create(context.Context, *T, metav1.CreateOptions) (*T, error)
	Update(context.Context, *T, metav1.UpdateOptions) (*T, error)
	Delete(context.Context, string, metav1.DeleteOptions) error
}

type statusClient[T any] interface {
	client[T]
	UpdateStatus(context.Context, *T, metav1.UpdateOptions) (*T, error)
}

// Get returns the object as the API server has it, or nil if there is none.
func Get[T any](c client[T], name string) *T {
	ginkgo.GinkgoHelper()
	object, err := c.Get(context.Background(), name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	Expect(err).NotTo(HaveOccurred())
	return object
}

// Create stores the object, its status included.
func Create[T any](c client[T], object *T) *T {
	ginkgo.GinkgoHelper()
	created, err := c.Create(context.Background(), object, metav1.CreateOptions{})
	Expect(err).NotTo(HaveOccurred())
	synctest.Wait()
	return created
}

// Edit changes an object, but not its status.
func Edit[T any](c client[T], name string, edit func(*T)) {
	ginkgo.GinkgoHelper()
	update(c, name, edit, c.Update)
}

// EditStatus changes the status of an object.
func EditStatus[T any](c statusClient[T], name string, edit func(*T)) {
	ginkgo.GinkgoHelper()
	update(c, name, edit, c.UpdateStatus)
}

func update[T any](c client[T], name string, edit func(*T), write func(context.Context, *T, metav1.UpdateOptions) (*T, error)) {
	ginkgo.GinkgoHelper()
	Expect(retry.RetryOnConflict(retry.DefaultRetry, func() error {
		object, err := c.Get(context.Background(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		edit(object)
		_, err = write(context.Background(), object, metav1.UpdateOptions{})
		return err
	})).To(Succeed())
	synctest.Wait()
}

// Delete deletes an object. One that has finalizers stays until they are gone.
func Delete[T any](c client[T], name string) {
	ginkgo.GinkgoHelper()
	Expect(c.Delete(context.Background(), name, metav1.DeleteOptions{})).To(Succeed())
	synctest.Wait()
}

// SetSecret makes or replaces the Secret, with the simulator's login and the changes. An empty value leaves its key out.
func (w *World) SetSecret(changes map[string]string) {
	ginkgo.GinkgoHelper()
	values := map[string]string{
		"url": "vcd.example.com", "org": vcdsim.Org, "vdc": vcdsim.VDC,
		"username": vcdsim.User, "password": vcdsim.Password, "userData": "#!/bin/sh",
	}
	maps.Copy(values, changes)
	data := map[string][]byte{}
	for key, value := range values {
		if value != "" {
			data[key] = []byte(value)
		}
	}
	if Get(w.Secrets(), SecretName) == nil {
		Create(w.Secrets(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: SecretName, Namespace: Namespace}, Data: data})
		return
	}
	Edit(w.Secrets(), SecretName, func(secret *corev1.Secret) { secret.Data = data })
}

// DeleteSecret deletes the Secret. SetSecret(nil) brings it back.
func (w *World) DeleteSecret() { Delete(w.Secrets(), SecretName) }

// NewClass returns a valid class, whose VMs share a vApp of its name. Each of the keys is a piece of
// JSON, such as `"antiAffinity": "preferred"`, that adds to the providerSpec or replaces a key of it.
func NewClass(name string, keys ...string) *v1alpha1.MachineClass {
	ginkgo.GinkgoHelper()
	spec := map[string]any{"cluster": "c", "vAppName": name, "catalogName": vcdsim.Catalog, "vAppTemplateName": vcdsim.Template, "networkName": vcdsim.Network}
	Expect(json.Unmarshal([]byte("{"+strings.Join(keys, ",")+"}"), &spec)).To(Succeed())
	raw, err := json.Marshal(spec)
	Expect(err).NotTo(HaveOccurred())

	class := &v1alpha1.MachineClass{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: Namespace}, Provider: "VCD"}
	class.SecretRef = &corev1.SecretReference{Namespace: Namespace, Name: SecretName}
	class.ProviderSpec.Raw = raw
	return class
}

// AddClass creates the class that NewClass returns.
func (w *World) AddClass(name string, keys ...string) *v1alpha1.MachineClass {
	ginkgo.GinkgoHelper()
	return Create(w.Classes(), NewClass(name, keys...))
}

// SetClass gives an existing class the providerSpec that NewClass would.
func (w *World) SetClass(name string, keys ...string) {
	ginkgo.GinkgoHelper()
	Edit(w.Classes(), name, func(class *v1alpha1.MachineClass) { class.ProviderSpec = NewClass(name, keys...).ProviderSpec })
}

// Pause pauses a class from now on, for that long.
func (w *World) Pause(name string, d time.Duration) {
	ginkgo.GinkgoHelper()
	Edit(w.Classes(), name, func(class *v1alpha1.MachineClass) {
		metav1.SetMetaDataAnnotation(&class.ObjectMeta, api.AnnotationPausedUntil, time.Now().Add(d).Format(time.RFC3339))
	})
}

// AddDeployment creates a MachineDeployment that uses the class. It makes no Machines.
func (w *World) AddDeployment(name, class string) *v1alpha1.MachineDeployment {
	ginkgo.GinkgoHelper()
	deployment := &v1alpha1.MachineDeployment{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: Namespace}}
	deployment.Spec.Template.Spec.Class.Name = class
	return Create(w.Deployments(), deployment)
}

// NewMachine returns a Machine as an operator would write it.
func NewMachine(name, class string) *v1alpha1.Machine {
	machine := &v1alpha1.Machine{ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: Namespace}}
	machine.Spec.Class = v1alpha1.ClassSpec{Kind: "MachineClass", Name: class}
	return machine
}

// CreateVM does for an existing Machine what MCM would: the driver makes the VM, and the Machine becomes Pending.
func (w *World) CreateVM(name string) {
	ginkgo.GinkgoHelper()
	machine := Get(w.Machines(), name)
	class := Get(w.Classes(), machine.Spec.Class.Name)
	made, err := w.Driver.CreateMachine(w.Ctx, &mcm.CreateMachineRequest{Machine: machine, MachineClass: class, Secret: w.Store.SecretOf(class)})
	Expect(err).NotTo(HaveOccurred())
	Edit(w.Machines(), name, func(machine *v1alpha1.Machine) {
		machine.Spec.ProviderID = made.ProviderID
		metav1.SetMetaDataLabel(&machine.ObjectMeta, v1alpha1.NodeLabelKey, made.NodeName)
	})
	w.SetPhase(name, v1alpha1.MachinePending)
}

// Join gives a Machine a Node that is Ready, and makes it Running. The Node has no provider ID.
func (w *World) Join(name string) {
	ginkgo.GinkgoHelper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: name}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.Now()}}
	Create(w.Nodes(), node)
	w.SetPhase(name, v1alpha1.MachineRunning)
}

// SetPhase moves a Machine to a phase, as of now.
func (w *World) SetPhase(name string, phase v1alpha1.MachinePhase) {
	ginkgo.GinkgoHelper()
	EditStatus(w.Machines(), name, func(machine *v1alpha1.Machine) {
		machine.Status.CurrentStatus = v1alpha1.CurrentStatus{Phase: phase, LastUpdateTime: metav1.Now()}
	})
}

// AddNodes creates Running Machines of the class, each with a VM and a Node of its name.
func (w *World) AddNodes(class string, names ...string) {
	ginkgo.GinkgoHelper()
	for _, name := range names {
		Create(w.Machines(), NewMachine(name, class))
		w.CreateVM(name)
		w.Join(name)
	}
}

// RemoveNodes deletes the VM, the Node and the Machine of each name, as MCM would.
func (w *World) RemoveNodes(names ...string) {
	ginkgo.GinkgoHelper()
	for _, name := range names {
		machine := Get(w.Machines(), name)
		class := Get(w.Classes(), machine.Spec.Class.Name)
		machine.DeletionTimestamp = new(metav1.Now()) // Without it, the driver takes the call for part of an orphan sweep.
		Expect(w.Driver.DeleteMachine(w.Ctx, &mcm.DeleteMachineRequest{Machine: machine, MachineClass: class, Secret: w.Store.SecretOf(class)})).Error().NotTo(HaveOccurred())
		if Get(w.Nodes(), name) != nil {
			Delete(w.Nodes(), name)
		}
		Delete(w.Machines(), name)
	}
}
