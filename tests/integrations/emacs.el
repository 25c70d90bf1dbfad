;;; Does what a user would in model.py, and prints what Emacs showed.  -*- lexical-binding: t -*-
(defun wait-for (what condition)
  (let ((deadline (+ (float-time) 60)))
    (while (not (funcall condition))
      (when (> (float-time) deadline) (error "Gave up waiting for %s" what))
      (accept-process-output nil 0.05))))

(setq make-backup-files nil)
(find-file "model.py")
;; In batch mode there is no command loop and no idle time, so their work is done by hand.
(run-hooks 'post-command-hook)
(wait-for "the server" #'eglot-managed-p)
(wait-for "a diagnostic" (lambda () (flymake-start) (flymake-diagnostics)))

(let* ((diagnostic (car (flymake-diagnostics)))
       (start (flymake-diagnostic-beg diagnostic))
       (end (flymake-diagnostic-end diagnostic)))
  (princ (format "%s\n%s" (buffer-substring start end) (flymake-diagnostic-text diagnostic)))
  (eglot-execute (eglot-current-server) (car (eglot-code-actions start end "quickfix"))))
(save-buffer)
