package csr

import (
	"context"
	"slices"
	"strings"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	certificatesv1 "k8s.io/api/certificates/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	certificatesinformers "k8s.io/client-go/informers/certificates/v1"
	"k8s.io/client-go/tools/cache"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/queue"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/pkg/controller/internal/store"
)

// watchWhileNeeded watches requests only while a class joins by kubeadm, because Gardener's role
// may not list them. A shared informer would not do: it starts with the others and cannot be stopped.
func (l *Loop) watchWhileNeeded(ctx context.Context) {
	for l.waitUntilNeeded(ctx, true) {
		informer := l.newInformer()
		l.requests.Store(new(informer.GetStore()))

		watching, stop := context.WithCancel(ctx)
		go func() {
			defer stop()
			l.waitUntilNeeded(ctx, false)
		}()
		informer.RunWithContext(watching)

		l.requests.Store(nil)
		for _, name := range informer.GetStore().ListKeys() {
			l.reporter.forget(name)
		}
	}
}

// waitUntilNeeded waits until the watch is needed or, if needed is false, until it no longer is. It returns false if ctx ends first.
func (l *Loop) waitUntilNeeded(ctx context.Context, needed bool) bool {
	for ctx.Err() == nil {
		if anyJoins := len(joiningClasses(l.Store)) > 0; anyJoins == needed {
			return true
		}
		select {
		case <-l.classesChanged:
		case <-ctx.Done():
		}
	}
	return false
}

func joiningClasses(cluster *store.Store) []*v1alpha1.MachineClass {
	return slices.DeleteFunc(cluster.CachedClasses(), func(class *v1alpha1.MachineClass) bool { return !store.JoinsByKubeadm(class) })
}

func (l *Loop) newInformer() cache.SharedIndexInformer {
	informer := certificatesinformers.NewFilteredCertificateSigningRequestInformer(l.Store.Target, 0, nil, func(options *metav1.ListOptions) {
		options.FieldSelector = fields.OneTermEqualSelector("spec.signerName", certificatesv1.KubeletServingSignerName).String()
	})
	// Neither call can fail on an informer that has not been started.
	utilruntime.Must(informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, reflector *cache.Reflector, err error) {
		if apierrors.IsForbidden(err) {
			l.reporter.reportMissingRights(ctx, err) // The informer keeps trying, so it finds the rights once they are granted.
			return
		}
		cache.DefaultWatchErrorHandler(ctx, reflector, err)
	}))
	_, err := informer.AddEventHandler(queue.OnChange(func(before, after *certificatesv1.CertificateSigningRequest) {
		if after == nil {
			after = before
		}
		l.runner.Add(after.Name)
	}))
	utilruntime.Must(err)
	return informer
}

// undecidedRequest returns nil if the request is gone or decided, or if the watch is not running.
func (l *Loop) undecidedRequest(name string) *certificatesv1.CertificateSigningRequest {
	requests := l.requests.Load()
	if requests == nil {
		return nil
	}
	object, _, _ := (*requests).GetByKey(name) // A cache cannot fail.
	csr, found := object.(*certificatesv1.CertificateSigningRequest)
	if !found || slices.ContainsFunc(csr.Status.Conditions, isDecision) {
		return nil
	}
	return csr
}

func isDecision(condition certificatesv1.CertificateSigningRequestCondition) bool {
	switch condition.Type {
	case certificatesv1.CertificateApproved, certificatesv1.CertificateDenied, certificatesv1.CertificateFailed:
		return true
	default:
		return false
	}
}

// reviewAgain queues the requests that the kubelets of the matching Nodes have sent.
func (l *Loop) reviewAgain(matches func(node string) bool) {
	requests := l.requests.Load()
	if requests == nil {
		return
	}
	for _, object := range (*requests).List() {
		csr := object.(*certificatesv1.CertificateSigningRequest)
		if matches(strings.TrimPrefix(csr.Spec.Username, "system:node:")) {
			l.runner.Add(csr.Name)
		}
	}
}
