from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"
VISITS = EXAMPLES / "simulated_visits.csv", "--outcome", "state", "--arm", "arm"


def test_a_trial_is_written_as_csv(cli):
    flags = "--outcome score --arm arm --better lower --utilities 9,8,7,5,3,0,0 --format csv"
    table = cli("trial", EXAMPLES / "simulated_trial.csv", *flags.split(), "--threads", 1).table
    assert list(table) == ["measure", "arm", "level", "mean", "lower", "upper", "p_benefit"]
    assert table["measure"].nunique() == 7 and table["lower"][0] > 1


def test_messages_name_the_flags(cli):
    finished = cli("trial", *VISITS, "--time", "day")
    assert finished.status == 2 and "both --time and --patient" in finished.err


def test_power_reads_a_row_of_moves_from_each_control(cli):
    flags = "--control 1,0 --control 10,90 --baseline 0,1 --visits 2,4 --odds-ratio 3 --n 200"
    finished = cli("power", *flags.split(), "--simulations", 2, "--threads", 1)
    assert "from 2: 10.0% and 90.0%" in finished.out and "2 visits up to time 4" in finished.out
