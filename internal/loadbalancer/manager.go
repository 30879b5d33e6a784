// Package loadbalancer brings load balancers on an edge gateway to a wanted state.
package loadbalancer

import (
	"context"
	"errors"
	"net/netip"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/owner"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/vcd/edge"
)

// Manager manages one cluster's load balancers on one gateway. So far it only declares its methods.
type Manager struct{}

var errUnwritten = problemf(ReasonUnsupported, "%v", errors.ErrUnsupported)

func New(*edge.Gateway, owner.Owner, Settings) *Manager                     { return &Manager{} }
func (m *Manager) With(*edge.Gateway, owner.Owner, Settings) *Manager       { return m }
func (m *Manager) Ensure(context.Context, Spec) (*LoadBalancer, error)      { return nil, errUnwritten }
func (m *Manager) Get(context.Context, Spec) (*LoadBalancer, error)         { return nil, errUnwritten }
func (m *Manager) Delete(context.Context, Spec) error                       { return errUnwritten }
func (m *Manager) List(context.Context) ([]LoadBalancer, error)             { return nil, errUnwritten }
func (m *Manager) SetMembers(context.Context, owner.Purpose, Members) error { return errUnwritten }
func (m *Manager) SetNodes(context.Context, []netip.Addr) error             { return errUnwritten }
func (m *Manager) RemoveUnusedNodeSet(context.Context) error                { return errUnwritten }
func (m *Manager) Targets(context.Context, owner.Use) ([]netip.Addr, error) { return nil, errUnwritten }
func (m *Manager) Members(context.Context, owner.Purpose) ([]netip.Addr, error) {
	return nil, errUnwritten
}
