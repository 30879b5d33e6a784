package problem_test

import (
	"testing"

	"github.com/machinecontrollermanagerprovidervcd/machine-controller-manager-provider-vcd/internal/testing/virtual"
)

func TestProblem(t *testing.T) { virtual.RunSpecs(t, "Problem") }
