package join

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math/big"
	"time"

	"github.com/gardener/machine-controller-manager/pkg/apis/machine/v1alpha1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	tokenapi "k8s.io/cluster-bootstrap/token/api"
	tokenutil "k8s.io/cluster-bootstrap/token/util"
)

// TokenGroup is the group to which kubeadm grants what a joining node needs.
const TokenGroup = "system:bootstrappers:kubeadm:default-node-token"

// tokenID derives the ID of a Machine's token from the Machine. The controller can therefore find the
// token again after a restart, without having stored anything.
func tokenID(machine *v1alpha1.Machine) string {
	sum := sha256.Sum256([]byte(tokenDescription(machine)))
	digits := new(big.Int).SetBytes(sum[:]).Text(36)
	return digits[len(digits)-tokenapi.BootstrapTokenIDBytes:]
}

// tokenDescription is stored in the token, and proves which Machine it belongs to. The ID cannot prove that:
// it has only six characters, so another token may have the same.
func tokenDescription(machine *v1alpha1.Machine) string {
	return fmt.Sprintf("Joins Machine %s/%s (%s) by kubeadm.", machine.Namespace, machine.Name, machine.UID)
}

func (t *Target) tokens() typedcorev1.SecretInterface {
	return t.client.CoreV1().Secrets(metav1.NamespaceSystem)
}

func tokenIn(secret *corev1.Secret) string {
	return tokenutil.TokenFromIDAndSecret(string(secret.Data[tokenapi.BootstrapTokenIDKey]), string(secret.Data[tokenapi.BootstrapTokenSecretKey]))
}

// Token returns the Machine's own bootstrap token, and issues it if there is none.
func (t *Target) Token(ctx context.Context, machine *v1alpha1.Machine, expires time.Time) (string, error) {
	id := tokenID(machine)
	random, err := tokenutil.GenerateBootstrapToken()
	if err != nil {
		return "", fmt.Errorf("generate a bootstrap token: %w", err)
	}
	secret, err := t.tokens().Create(ctx, &corev1.Secret{
		ObjectMeta: metav1.ObjectMeta{Name: tokenutil.BootstrapTokenSecretName(id)},
		Type:       tokenapi.SecretTypeBootstrapToken,
		Data: map[string][]byte{
			tokenapi.BootstrapTokenIDKey:               []byte(id),
			tokenapi.BootstrapTokenSecretKey:           []byte(random[len(random)-tokenapi.BootstrapTokenSecretBytes:]),
			tokenapi.BootstrapTokenDescriptionKey:      []byte(tokenDescription(machine)),
			tokenapi.BootstrapTokenExpirationKey:       []byte(expires.UTC().Format(time.RFC3339)),
			tokenapi.BootstrapTokenExtraGroupsKey:      []byte(TokenGroup),
			tokenapi.BootstrapTokenUsageAuthentication: []byte("true"),
		},
	}, metav1.CreateOptions{})
	if apierrors.IsAlreadyExists(err) {
		secret, err = t.tokens().Get(ctx, tokenutil.BootstrapTokenSecretName(id), metav1.GetOptions{})
	}
	switch {
	case err != nil:
		return "", fmt.Errorf("issue a bootstrap token in the target cluster: %w", err)
	case !isTokenOf(machine, secret):
		return "", unfitf("the target cluster already has a bootstrap token %s that is not this Machine's; it is left alone, so replace the Machine", id)
	}
	return tokenIn(secret), nil
}

func isTokenOf(machine *v1alpha1.Machine, token *corev1.Secret) bool {
	return string(token.Data[tokenapi.BootstrapTokenDescriptionKey]) == tokenDescription(machine)
}

// RevokeToken deletes the Machine's own bootstrap token, if it has one.
func (t *Target) RevokeToken(ctx context.Context, machine *v1alpha1.Machine) error {
	secret, err := t.tokens().Get(ctx, tokenutil.BootstrapTokenSecretName(tokenID(machine)), metav1.GetOptions{})
	if err == nil && isTokenOf(machine, secret) {
		err = t.tokens().Delete(ctx, secret.Name, *metav1.NewPreconditionDeleteOptions(string(secret.UID)))
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return fmt.Errorf("delete the bootstrap token of Machine %q: %w", machine.Name, err)
	}
	return nil
}

// MCMTokenSecret returns the name of the Secret in which MCM keeps its own bootstrap token for a Machine.
// MCM derives it from three of the last five characters of the Machine's name. For a shorter name the result is "".
func MCMTokenSecret(machineName string) string {
	const suffixLength = 5
	if len(machineName) < suffixLength {
		return ""
	}
	return tokenutil.BootstrapTokenSecretName(hex.EncodeToString([]byte(machineName[len(machineName)-suffixLength:][:3])))
}

// MCMToken returns the token that MCM has made for the Machine. It is needed where MCM cannot fill in the
// placeholder itself, as in compressed user data.
func (t *Target) MCMToken(ctx context.Context, machineName string) (string, error) {
	secret, err := t.tokens().Get(ctx, MCMTokenSecret(machineName), metav1.GetOptions{})
	if err != nil {
		return "", fmt.Errorf("read the Machine's bootstrap token in the target cluster: %w", err)
	}
	return tokenIn(secret), nil
}
