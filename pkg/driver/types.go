package driver

import (
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/affinity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/capacity"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/clash"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/cluster"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/finding"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/instance"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/inventory"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/orphan"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/preflight"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/record"
	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/standby"
)

// These types are defined beside the code that makes them. They are aliases, so a field or method that is exported there is public.
type (
	// Cluster is what the driver needs of Kubernetes: reads of Machines, classes and Nodes, annotations, and Events.
	Cluster = cluster.Client
	// State is how the VM of a Machine stands.
	State = instance.State
	// Observation is what a direct read shows of the VM of a Machine: its State, its Address, and the Phases and Failure of its boot.
	Observation = inventory.Observation
	// Stock says how many of a class's standby VMs are Ready and Wanted.
	Stock = standby.Stock
	// Offer is a VM that an operator has handed to a pool, and that no Machine has claimed yet.
	Offer = standby.Offer
	// RuleID names the anti-affinity rule of one pool in one VDC.
	RuleID = record.RuleID
	// Rule is what an anti-affinity rule should be. The zero value is no rule.
	Rule = affinity.Rule
	// Limit is one thing that bounds how many more machines of a class fit.
	Limit = capacity.Limit
	// Clash describes the VMs that bear a class's namespace and cluster, but are another cluster's.
	Clash = clash.Clash
	// Report describes a class that can make VMs, by a Summary and Warnings.
	Report = preflight.Report
	// Finding is the outcome of one check.
	Finding = finding.Finding
	// Result is how a check has come out.
	Result = finding.Result
	// SurveyedVM is a VM of the cluster as a listing shows it, with its Role.
	SurveyedVM = orphan.SurveyedVM
	// Role is what a VM is to its cluster.
	Role = orphan.Role
)

// The states are worded so that an Event can use them.
const (
	On        = instance.On
	Off       = instance.Off
	Suspended = instance.Suspended
	// Gone is used only with proof.
	Gone = instance.Gone
	// Unknown is any other state, or that of a VM which a listing lacks.
	Unknown = instance.Unknown
)

const (
	// Pass needs nothing done.
	Pass = finding.Pass
	// Warn lets VMs be made, but needs a look.
	Warn = finding.Warn
	// Fail keeps VMs from being made or removed.
	Fail = finding.Fail
)

const (
	// RoleWorker has a Machine.
	RoleWorker = orphan.RoleWorker
	// RoleOrphan is marked as the cluster's, but no cached Machine or class has it.
	RoleOrphan = orphan.RoleOrphan
	// RoleStandby waits for a Machine, or is being made or removed.
	RoleStandby = orphan.RoleStandby
	// RoleLookalike bears the cluster's name, but an ID that none of its Machines or classes has.
	RoleLookalike = orphan.RoleLookalike
	// RoleHandedOver was made by an operator, and waits for a Machine.
	RoleHandedOver = orphan.RoleHandedOver
)
