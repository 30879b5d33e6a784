package standin

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/informers"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/loop"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/state"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/vcdsim"
)

// CSIDriver is the name of VMware's driver for named disks. Its volume handle is the disk's name.
const CSIDriver = "named-disk.csi.cloud-director.vmware.com"

// Volumes attaches a named disk to a node's VM while a pod there uses it, and says so in a
// VolumeAttachment and on the Node. It makes no disks, so that a lost one stays lost, and leaves
// alone those that it did not attach.
type Volumes struct {
	client  kubernetes.Interface
	vcd     *vcdsim.Simulator
	nodes   corelisters.NodeLister
	claims  corelisters.PersistentVolumeClaimLister
	volumes corelisters.PersistentVolumeLister
	podsOn  func(node string) []*corev1.Pod
	loop    *loop.Loop[string]

	holds atomic.Int32
	// begun holds, by node, the attachments that were begun and not yet undone, and whether each is
	// complete. Only the loop's one worker uses it.
	begun map[string]map[attachment]bool
}

type attachment struct{ node, volume, disk string }

var errHeld = errors.New("detaches are being held")

// NewVolumes returns the stand-in for the attach-detach controller and the CSI driver.
func NewVolumes(client kubernetes.Interface, factory informers.SharedInformerFactory, vcd *vcdsim.Simulator, log *slog.Logger) (*Volumes, error) {
	core := factory.Core().V1()
	podsOn, err := state.PodsByNode(core.Pods().Informer())
	if err != nil {
		return nil, err
	}
	v := &Volumes{
		client: client, vcd: vcd, podsOn: podsOn, begun: map[string]map[attachment]bool{},
		nodes: core.Nodes().Lister(), claims: core.PersistentVolumeClaims().Lister(), volumes: core.PersistentVolumes().Lister(),
	}
	v.loop = loop.New(log.With("loop", "volumes"), v.reconcile)
	return v, errors.Join(
		loop.Watch(core.Pods().Informer(), func(pod *corev1.Pod) { v.loop.Add(pod.Spec.NodeName) }),
		loop.Watch(core.Nodes().Informer(), func(node *corev1.Node) { v.loop.Add(node.Name) }),
	)
}

// Run works until ctx ends.
func (v *Volumes) Run(ctx context.Context) { v.loop.Run(ctx, 1) }

// HoldDetaches leaves every disk attached, as a stuck CSI driver would, until release is called.
func (v *Volumes) HoldDetaches() (release func()) {
	v.holds.Add(1)
	return sync.OnceFunc(func() { v.holds.Add(-1) })
}

func (v *Volumes) reconcile(ctx context.Context, node string) error {
	wanted, err := v.wanted(node)
	errs := []error{err}
	if v.begun[node] == nil {
		v.begun[node] = map[attachment]bool{}
	}
	begun := v.begun[node]

	for a := range begun {
		if slices.Contains(wanted, a) {
			continue
		}
		begun[a] = false
		if err := v.detach(ctx, a); err != nil {
			errs = append(errs, fmt.Errorf("detach %s: %w", a.disk, err))
			continue
		}
		delete(begun, a)
	}
	for _, a := range wanted {
		if begun[a] {
			continue
		}
		err := v.attach(ctx, a)
		if begun[a] = err == nil; err != nil {
			errs = append(errs, fmt.Errorf("attach %s: %w", a.disk, err))
		}
	}
	return errors.Join(errs...)
}

// wanted returns what the node's pods need, and an error if a claim cannot be followed yet.
func (v *Volumes) wanted(node string) (wanted []attachment, err error) {
	if _, err := v.nodes.Get(node); apierrors.IsNotFound(err) {
		return nil, nil
	}
	for _, pod := range v.podsOn(node) {
		for _, mount := range pod.Spec.Volumes {
			if mount.PersistentVolumeClaim == nil || state.PodFinished(pod) {
				continue
			}
			name := mount.PersistentVolumeClaim.ClaimName
			if volume, ok := v.volumeOf(pod.Namespace, name); !ok {
				err = fmt.Errorf("claim %s/%s does not exist, or its spec.volumeName names no volume", pod.Namespace, name)
			} else if csi := volume.Spec.CSI; csi != nil && csi.Driver == CSIDriver {
				wanted = append(wanted, attachment{node: node, volume: volume.Name, disk: csi.VolumeHandle})
			}
		}
	}
	return wanted, err
}

func (v *Volumes) volumeOf(namespace, claimName string) (*corev1.PersistentVolume, bool) {
	claim, err := v.claims.PersistentVolumeClaims(namespace).Get(claimName)
	if err != nil {
		return nil, false
	}
	volume, err := v.volumes.Get(claim.Spec.VolumeName)
	return volume, err == nil
}

func (v *Volumes) attach(ctx context.Context, a attachment) error {
	attachments := v.client.StorageV1().VolumeAttachments()
	object, err := attachments.Create(ctx, a.object(), metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		object, err = attachments.Get(ctx, a.name(), metav1.GetOptions{})
	}
	if err != nil {
		return err
	}
	if !v.inVCD(a) {
		if err := v.vcd.AttachDisk(a.disk, a.node); err != nil {
			return err
		}
	}
	object.Status.Attached = true
	if _, err := attachments.UpdateStatus(ctx, object, metav1.UpdateOptions{}); err != nil {
		return err
	}
	return v.report(ctx, a, true)
}

func (v *Volumes) detach(ctx context.Context, a attachment) error {
	if v.holds.Load() > 0 {
		return errHeld
	}
	// The machine controller may have detached it, and another node may have it by now.
	if v.inVCD(a) {
		if err := v.vcd.DetachDisk(a.disk); err != nil {
			return err
		}
	}
	err := v.client.StorageV1().VolumeAttachments().Delete(ctx, a.name(), metav1.DeleteOptions{})
	if err != nil && !apierrors.IsNotFound(err) {
		return err
	}
	return v.report(ctx, a, false)
}

func (v *Volumes) inVCD(a attachment) bool {
	return slices.ContainsFunc(v.vcd.VMs(), func(vm vcdsim.VM) bool {
		return vm.Name == a.node && slices.Contains(vm.NamedDisks, a.disk)
	})
}

// report adds the volume to the Node's status, or takes it off, if there still is a Node.
func (v *Volumes) report(ctx context.Context, a attachment, attached bool) error {
	name := corev1.UniqueVolumeName("kubernetes.io/csi/" + CSIDriver + "^" + a.disk)
	nodes := v.client.CoreV1().Nodes()
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		node, err := nodes.Get(ctx, a.node, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status := &node.Status
		status.VolumesInUse = slices.DeleteFunc(status.VolumesInUse, func(n corev1.UniqueVolumeName) bool { return n == name })
		status.VolumesAttached = slices.DeleteFunc(status.VolumesAttached, func(v corev1.AttachedVolume) bool { return v.Name == name })
		if attached {
			status.VolumesInUse = append(status.VolumesInUse, name)
			status.VolumesAttached = append(status.VolumesAttached, corev1.AttachedVolume{Name: name})
		}
		_, err = nodes.UpdateStatus(ctx, node, metav1.UpdateOptions{})
		return err
	})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return err
}

// name is the one that Kubernetes gives the VolumeAttachment.
func (a attachment) name() string {
	return fmt.Sprintf("csi-%x", sha256.Sum256([]byte(a.disk+CSIDriver+a.node)))
}

func (a attachment) object() *storagev1.VolumeAttachment {
	return &storagev1.VolumeAttachment{
		ObjectMeta: metav1.ObjectMeta{Name: a.name()},
		Spec: storagev1.VolumeAttachmentSpec{
			Attacher: CSIDriver,
			NodeName: a.node,
			Source:   storagev1.VolumeAttachmentSource{PersistentVolumeName: &a.volume},
		},
	}
}
