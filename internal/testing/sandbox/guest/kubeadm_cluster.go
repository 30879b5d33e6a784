package guest

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	bootstrapapi "k8s.io/cluster-bootstrap/token/api"
)

const (
	// kubeadmGroup is the only group of bootstrap tokens to which kubeadm gives any right.
	kubeadmGroup = "system:bootstrappers:kubeadm:default-node-token"
	nodesGroup   = "system:nodes"

	kubeadmConfigMap = "kubeadm-config"
	kubeletConfigMap = "kubelet-config"
)

const clusterConfiguration = `apiVersion: kubeadm.k8s.io/v1beta4
kind: ClusterConfiguration
clusterName: kubernetes
certificatesDir: /etc/kubernetes/pki
imageRepository: registry.k8s.io
kubernetesVersion: %s
networking:
  dnsDomain: cluster.local
  serviceSubnet: 100.64.0.0/16
`

const kubeletConfiguration = `apiVersion: kubelet.config.k8s.io/v1beta1
kind: KubeletConfiguration
cgroupDriver: systemd
clusterDNS: [100.64.0.10]
clusterDomain: cluster.local
rotateCertificates: true
`

// InitKubeadm gives the shoot the ConfigMaps and rights that "kubeadm init" leaves for joining nodes.
// The config is an administrator's; its address and CA are published.
func InitKubeadm(ctx context.Context, config *rest.Config) error {
	shoot, err := kubernetes.NewForConfig(config)
	if err != nil {
		return err
	}
	version, err := shoot.Discovery().ServerVersion()
	if err != nil {
		return err
	}
	clusterInfo, err := clientcmd.Write(clientcmdapi.Config{
		Clusters: map[string]*clientcmdapi.Cluster{"": {Server: config.Host, CertificateAuthorityData: config.CAData}},
	})
	if err != nil {
		return err
	}
	// The API server makes this namespace too, but may not have got to it yet.
	public := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: metav1.NamespacePublic}}
	if _, err := shoot.CoreV1().Namespaces().Create(ctx, public, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return err
	}

	joiners := []rbacv1.Subject{group(kubeadmGroup), group(nodesGroup)}
	return errors.Join(
		publish(ctx, shoot, configMap(metav1.NamespacePublic, bootstrapapi.ConfigMapClusterInfo, bootstrapapi.KubeConfigKey, string(clusterInfo)),
			"kubeadm:bootstrap-signer-clusterinfo", rbacv1.Subject{Kind: rbacv1.UserKind, Name: "system:anonymous"}),
		publish(ctx, shoot, configMap(metav1.NamespaceSystem, kubeadmConfigMap, "ClusterConfiguration", fmt.Sprintf(clusterConfiguration, version.GitVersion)),
			"kubeadm:nodes-kubeadm-config", joiners...),
		publish(ctx, shoot, configMap(metav1.NamespaceSystem, kubeletConfigMap, "kubelet", kubeletConfiguration),
			"kubeadm:kubelet-config", joiners...),
		grant(ctx, shoot, "kubeadm:get-nodes", kubeadmGroup,
			rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"nodes"}, Verbs: []string{"get"}}),
		// A real cluster's Node authorizer gives these to each kubelet.
		grant(ctx, shoot, "sandbox:kubelets", nodesGroup, createNodes,
			rbacv1.PolicyRule{APIGroups: []string{"certificates.k8s.io"}, Resources: []string{"certificatesigningrequests"}, Verbs: []string{"create"}}),
	)
}

func group(name string) rbacv1.Subject { return rbacv1.Subject{Kind: rbacv1.GroupKind, Name: name} }

func configMap(namespace, name, key, value string) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name}, Data: map[string]string{key: value}}
}

// publish creates a ConfigMap, and a Role by which the readers may get it.
func publish(ctx context.Context, shoot kubernetes.Interface, object *corev1.ConfigMap, role string, readers ...rbacv1.Subject) error {
	name := metav1.ObjectMeta{Name: role}
	rule := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"configmaps"}, ResourceNames: []string{object.Name}, Verbs: []string{"get"}}
	binding := &rbacv1.RoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "Role", Name: role}, Subjects: readers}

	_, objectErr := shoot.CoreV1().ConfigMaps(object.Namespace).Create(ctx, object, metav1.CreateOptions{})
	_, roleErr := shoot.RbacV1().Roles(object.Namespace).Create(ctx, &rbacv1.Role{ObjectMeta: name, Rules: []rbacv1.PolicyRule{rule}}, metav1.CreateOptions{})
	_, bindingErr := shoot.RbacV1().RoleBindings(object.Namespace).Create(ctx, binding, metav1.CreateOptions{})
	return errors.Join(objectErr, roleErr, bindingErr)
}

// grant gives a group rights in the whole cluster.
func grant(ctx context.Context, shoot kubernetes.Interface, role, groupName string, rules ...rbacv1.PolicyRule) error {
	name := metav1.ObjectMeta{Name: role}
	binding := &rbacv1.ClusterRoleBinding{ObjectMeta: name, RoleRef: rbacv1.RoleRef{Kind: "ClusterRole", Name: role}, Subjects: []rbacv1.Subject{group(groupName)}}

	_, roleErr := shoot.RbacV1().ClusterRoles().Create(ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: rules}, metav1.CreateOptions{})
	_, bindingErr := shoot.RbacV1().ClusterRoleBindings().Create(ctx, binding, metav1.CreateOptions{})
	return errors.Join(roleErr, bindingErr)
}
