from ansible_collections.kubekeel.cluster.plugins.module_utils._core.components import units
from ansible_collections.kubekeel.cluster.plugins.module_utils._host import one_look


def test_a_look_holds_what_it_saw_first_and_leaves_the_host_as_it_is(single):
    machine, unit = single["a1"], units.service(units.KUBELET)
    with machine.world.running(machine):
        look = one_look.of(machine.host)
        assert look.systemd.statuses([unit]) == machine.host.systemd.statuses([unit])
        machine.host.systemd.act("stop", [unit])
        seen = [each.systemd.statuses([unit])[unit].active for each in (look, machine.host, one_look.of(machine.host))]
    assert seen == [True, False, False]
