import runpy


def test_the_classifier_generalises(capsys):
    runpy.run_path("examples/train_classifier.py", run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1]) >= 0.95
