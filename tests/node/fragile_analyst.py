import os
import signal
import threading

from mammo_retina.node.analyst import Analyst


class FragileAnalyst(Analyst):
    """An MLO kills its process, as a decoder's bug would, and an ML hangs it.

    Judging the patient `hanging` hangs it too, and no report can be written on `unwritable`.
    """

    def examine(self, image):
        if image.identity.view == "MLO":
            os.kill(os.getpid(), signal.SIGKILL)
        if image.identity.view == "ML":
            threading.Event().wait()
        return super().examine(image)

    def report(self, exam):
        identity = exam.studies[0].views[0][0].identity
        if identity.patient_id == "unwritable":
            raise ValueError("a bug")
        if identity.patient_id == "hanging" and not exam.failure:
            threading.Event().wait()
        return super().report(exam)
