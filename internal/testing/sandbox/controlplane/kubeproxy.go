package controlplane

import (
	"context"
	"errors"
	"os"
	"path/filepath"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/sandbox/cluster"
)

// AdmitKubeProxy makes kube-proxy's account, with the role that kubeadm gives it, and returns a
// kubeconfig that works on the nodes' network.
func AdmitKubeProxy(ctx context.Context, o Options) (kubeconfig string, _ error) {
	account := metav1.ObjectMeta{Name: "kube-proxy", Namespace: metav1.NamespaceSystem}
	_, accountErr := o.Server.Client.CoreV1().ServiceAccounts(account.Namespace).Create(ctx, &corev1.ServiceAccount{ObjectMeta: account}, metav1.CreateOptions{})
	_, bindingErr := o.Server.Client.RbacV1().ClusterRoleBindings().Create(ctx, &rbacv1.ClusterRoleBinding{
		ObjectMeta: metav1.ObjectMeta{Name: "sandbox:node-proxier"},
		RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: "system:node-proxier"},
		Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: account.Name, Namespace: account.Namespace}},
	}, metav1.CreateOptions{})
	token, tokenErr := o.Server.Token(ctx, account.Namespace, account.Name)
	if err := errors.Join(accountErr, bindingErr, tokenErr); err != nil {
		return "", err
	}

	path := filepath.Join(o.Dir, "kube-proxy.kubeconfig")
	if err := o.Server.WriteKubeconfig(path, cluster.Access{Address: o.Endpoint, Token: token}); err != nil {
		return "", err
	}
	content, err := os.ReadFile(path)
	return string(content), err
}
