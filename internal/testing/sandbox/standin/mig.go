package standin

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The names are those of NVIDIA's GPU operator.
const (
	nvidiaPrefix   = "nvidia.com/"
	wholeGPU       = nvidiaPrefix + "gpu"
	migConfigLabel = nvidiaPrefix + "mig.config"
	migStateLabel  = nvidiaPrefix + "mig.config.state"
	// The operator sets this label on no vGPU Node (hasMIGCapableGPU in NVIDIA/gpu-operator), so
	// the MIG manager comes only where somebody else has set it.
	migDeployLabel = nvidiaPrefix + "gpu.deploy.mig-manager"
	migManagerApp  = "nvidia-mig-manager"

	migPending, migSuccess, migFailed = "pending", "success", "failed"
)

// migRun is one pod's attempt at one configuration. Like the real manager, it never tries twice.
type migRun struct {
	pod    types.UID
	config string
	began  time.Time
	state  string
}

// FailMIG makes the next n MIG configurations fail, on whichever Nodes.
func (g *GPUs) FailMIG(n int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.migFailures = n
}

func (g *GPUs) nextMIGOutcome() string {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.migFailures > 0 {
		g.migFailures--
		return migFailed
	}
	return migSuccess
}

// manageMIG takes a Node's MIG configuration a step further, and returns the resource that it yields, if any.
func (g *GPUs) manageMIG(ctx context.Context, node *corev1.Node, run *migRun, plugin *appsv1.DaemonSet) (corev1.ResourceName, error) {
	pod, config := g.migManager(node.Name), node.Labels[migConfigLabel]
	switch {
	case pod == nil:
		if err := g.addMIGManager(ctx, node.Name, plugin); err != nil {
			return "", err
		}
	case run.pod != pod.UID || run.config != config:
		*run = migRun{pod: pod.UID, config: config, began: time.Now(), state: migPending}
	case run.state == migPending && node.Labels[migStateLabel] == migPending && time.Since(run.began) > g.driverTime/4:
		run.state = g.nextMIGOutcome()
	}
	if run.state != "" && run.state != node.Labels[migStateLabel] {
		patch := fmt.Appendf(nil, `{"metadata": {"labels": {%q: %q}}}`, migStateLabel, run.state)
		_, err := g.client.CoreV1().Nodes().Patch(ctx, node.Name, types.MergePatchType, patch, metav1.PatchOptions{})
		return "", err
	}
	if run.state != migSuccess {
		return "", nil
	}
	return g.migResource(ctx, config)
}

// migResource names a slice by its profile under the mixed strategy, and as a GPU under the single one.
// Under "none" the device plugin offers the slice's parent, which no pod can use, so that counts as nothing.
func (g *GPUs) migResource(ctx context.Context, config string) (corev1.ResourceName, error) {
	body, err := g.client.CoreV1().RESTClient().Get().AbsPath("/apis/nvidia.com/v1/clusterpolicies").
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if apierrors.IsNotFound(err) {
		return wholeGPU, nil
	} else if err != nil {
		return "", err
	}
	var policies struct {
		Items []struct {
			Spec struct{ MIG struct{ Strategy string } }
		}
	}
	if err := json.Unmarshal(body, &policies); err != nil {
		return "", err
	}
	switch {
	case config == "all-disabled" || len(policies.Items) == 0 || policies.Items[0].Spec.MIG.Strategy == "single":
		return wholeGPU, nil
	case policies.Items[0].Spec.MIG.Strategy != "mixed":
		return "", nil
	}
	return corev1.ResourceName(nvidiaPrefix + "mig-" + strings.TrimPrefix(config, "all-")), nil
}

func isMIGManager(pod *corev1.Pod) bool { return pod.Labels["app"] == migManagerApp }

func (g *GPUs) migManager(node string) *corev1.Pod {
	pods := g.podsOn(node)
	if i := slices.IndexFunc(pods, isMIGManager); i >= 0 {
		return pods[i]
	}
	return nil
}

// addMIGManager gives the pod a DaemonSet for its owner, so that a drain passes it over.
func (g *GPUs) addMIGManager(ctx context.Context, node string, owner *appsv1.DaemonSet) error {
	_, err := g.client.CoreV1().Pods(owner.Namespace).Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: migManagerApp + "-" + node, Labels: map[string]string{"app": migManagerApp},
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(owner, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))},
		},
		Spec: corev1.PodSpec{NodeName: node, Containers: []corev1.Container{{Name: "manager", Image: "sandbox.invalid/mig-manager"}}},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		return nil // The cache is behind.
	}
	return err
}

func (g *GPUs) removeMIGManager(ctx context.Context, node string) error {
	pod := g.migManager(node)
	if pod == nil {
		return nil
	}
	return g.client.CoreV1().Pods(pod.Namespace).Delete(ctx, pod.Name, *metav1.NewDeleteOptions(0))
}
