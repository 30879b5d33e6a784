# One machine that nothing replaces: the quickest way to try a class.
# Its VM, its host and its Node all take this name.
apiVersion: machine.sapcloud.io/v1alpha1
kind: Machine
metadata:
  name: single-machine
  namespace: shoot--dev--vcd
spec:
  class:
    kind: MachineClass
    name: vcd-small
