transom_test(gate SOURCES gate_test.cc LINK transom_gate)
